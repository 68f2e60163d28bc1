// The records that the evidence log must hold, judging by the rest of the home.
//
// A log that was removed, or rolled back together with its head, is sound by itself. But what it
// recorded has left traces in other files. If used/JOB exists, for example, that job started, so
// the log must hold its `started` record. The audit gathers such traces, crosses one off for each
// record that explains it, and reports those that are left.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/evidence/record.h"
#include "runtime/format/keys.h"
#include "runtime/format/receipt.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

// A trust store's entries and the invalidations stay for ever, and the home does not date them. So
// a record that stands in for their own lists them as `found`, each as "add KEY" or "invalidate
// JOB".
Json::Array trust_entries(const Home& home);
Result<Json::Array> lasting_entries(const Home& home);

class ExpectedRecords {
 public:
  // Expects nothing.
  explicit ExpectedRecords(Home home) : home_(std::move(home)) {}
  // Gather them before the log is read, so that a job which runs meanwhile is in the log already.
  static Result<ExpectedRecords> gather(const Home& home, const PublicKey& host);

  // Each record of the log settles the traces that it explains.
  void note_start(const Receipt& admitted);
  void note_receipt(const Receipt& receipt);
  void note_event(const Record& record);

  // A finding for each trace that is left.
  [[nodiscard]] std::vector<std::string> unexplained(std::uint64_t records) const;

 private:
  struct Trace {
    std::string path;
    Timestamp time{};  // the earliest possible, where the file does not tell
    std::string detail{};
  };
  using TracesById = std::multimap<std::string, Trace>;

  void add_trust_changes();
  Result<> add_invalidations();
  Result<> add_approvals();
  Result<> add_job_folders(const std::string& folder);
  Result<> add_gateway_receipts(const std::string& jobs, const PublicKey& host);
  [[nodiscard]] std::optional<Timestamp> excused_until() const;

  Home home_;
  std::optional<Timestamp> pruned_;
  bool has_pruned_list_ = false;
  TracesById starts_;    // by attempt
  TracesById receipts_;  // by attempt
  TracesById jobs_;      // by job
  TracesById lasting_;   // as "add KEY"
};

}  // namespace policyc::evidence
