// A session's account: the chain of its steps, its budgets, and its part of the journal.
#pragma once

#include <map>

#include "runtime/evidence/journal.h"
#include "runtime/format/bundle.h"
#include "runtime/format/step.h"
#include "runtime/steps/step_output.h"
#include "runtime/steps/step_plan.h"

namespace policyc::steps {

class StepLedger {
 public:
  StepLedger(const SessionRule& rule, const Digest& request, evidence::Journal& journal,
             Redactor redactor);

  [[nodiscard]] const std::string& id() const { return account_.id; }
  // What the next step must name as the one before it.
  [[nodiscard]] Digest latest() const { return account_.last_step.value_or(request_); }
  [[nodiscard]] Outflow& outflow() { return outflow_; }
  [[nodiscard]] std::size_t export_count() const { return account_.exports.size(); }

  // Is it the next step of this very session?
  [[nodiscard]] Result<> check_place(const SignedStep& step) const;
  [[nodiscard]] Result<> check_budgets(const StepPlan& plan) const;

  // Each of these is in the journal on return. After a failure the session must end.
  Result<> open();
  Result<StepRecord> begin(const StepPlan& plan, const Digest& digest, std::vector<Signer> signers,
                           evidence::Durability durability);
  // `syscalls` and `requests` are all denials so far. The step gets those that no step has had.
  Result<> end(StepRecord& step, const std::vector<Denial>& syscalls,
               const std::vector<Denial>& requests);
  // Fails with the kind `too_large`, and the session may go on, if the receipt has no room for it.
  Result<> add_export(ExportRecord record);
  // For what processes did after their steps had ended.
  void add_to_last_step(const std::vector<LimitEvent>& events);

  SessionAccount close();

 private:
  Result<> note(SessionAccount news, evidence::Durability durability);
  void add_new_denials(StepRecord& step, const std::vector<Denial>& all,
                       std::vector<std::uint64_t>& counts) const;

  const SessionRule& rule_;
  Digest request_;
  evidence::Journal& journal_;
  Outflow outflow_;
  SessionAccount account_;
  std::uint64_t taken_ = 0;
  std::uint64_t counted_ = 0;  // commands and cells
  std::vector<std::string> last_signers_;
  std::vector<std::uint64_t> syscall_counts_;
  std::vector<std::uint64_t> request_counts_;
  std::size_t listed_denials_ = 0;
  std::size_t words_size_ = 0;  // these two as JSON
  std::size_t exports_size_ = 0;
};

}  // namespace policyc::steps
