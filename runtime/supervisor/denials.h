// Judges the calls that the filter hands to the supervisor, and counts them.
//
// A refused call is only ever answered with an errno or the job's death, so it cannot execute
// whatever happens here. "Continue" is for calls that the bundle's filter allows.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/format/syscall_filter.h"
#include "runtime/sandbox/boundary.h"

namespace policyc::supervisor {

inline constexpr std::size_t listed_denial_limit = 100;

// The job must be killed, and its call is left waiting until then.
struct FatalCall {
  std::string why;
};

class DenialLedger {
 public:
  using Ruling = std::variant<sandbox::CallAnswer, FatalCall>;

  DenialLedger(const SyscallFilter& filter, sandbox::CallTerms terms);

  [[nodiscard]] sandbox::CallTerms terms() const { return terms_; }
  Ruling judge(const sandbox::RefusedCall& refused);
  std::optional<FatalCall> note_missed(std::uint64_t count);
  // Lists a call for which the kernel has killed already.
  FatalCall note_fatal(const SyscallData& call);
  // True if a call that is missed may have been a `kill` call.
  [[nodiscard]] bool may_miss_kill() const {
    return terms_.are_notified && own_kill_rule_ != nullptr;
  }

  [[nodiscard]] const std::vector<Denial>& listed() const { return listed_; }
  // Indexes of `listed`, by when each was last called.
  [[nodiscard]] const std::vector<std::size_t>& latest_first() const { return latest_first_; }
  [[nodiscard]] std::uint64_t unlisted() const { return unlisted_; }
  // Such a filter can answer refused calls first, and then they are not counted.
  [[nodiscard]] bool job_has_own_filter() const { return job_has_own_filter_; }

 private:
  Ruling judge_call(const SyscallData& call);
  sandbox::CallAnswer judge_filter_load(const SyscallData& call);
  void count(const SyscallData& call, const Refusal& refusal);

  const SyscallFilter& filter_;
  sandbox::CallTerms terms_;
  const Refusal* own_kill_rule_;  // set if the policy has one, and the kernel does not carry it out
  Refusal no_own_filter_;
  bool job_has_own_filter_ = false;
  std::vector<Denial> listed_;
  std::vector<std::size_t> latest_first_;
  std::map<std::tuple<SyscallNumber, const Refusal*, std::string, bool>, std::size_t> positions_;
  std::uint64_t unlisted_ = 0;
};

}  // namespace policyc::supervisor
