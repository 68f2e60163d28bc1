// What the rest of the home shows to have happened, and the evidence log must therefore hold. A log
// that was removed, or rolled back together with its head, is sound by itself.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/evidence/record.h"
#include "runtime/format/keys.h"
#include "runtime/format/receipt.h"

namespace policyc::evidence {

// A trust store's entries and the invalidations stay for ever, and the home does not date them. So
// a record that stands in for their own lists them as `found`, each as "add KEY" or "invalidate
// JOB".
Json::Array trust_entries(const std::string& home);
Json::Array lasting_entries(const std::string& home);

class Traces {
 public:
  Traces() = default;
  // Gather them before the log is read, so that a job which runs meanwhile is in the log already.
  static Traces gather(const std::string& home, const PublicKey& host);

  // Each record of the log settles the traces that it explains.
  void note_start(const Receipt& admitted);
  void note_receipt(const Receipt& receipt);
  void note_event(const Record& record);

  // A finding for each trace that is left.
  [[nodiscard]] std::vector<std::string> unexplained(std::uint64_t records) const;

 private:
  struct Trace {
    std::string path;  // in the home
    Timestamp time{};  // the earliest possible, where the file does not tell
    std::string detail{};
  };
  using TracesById = std::multimap<std::string, Trace>;

  void add_trust_changes();
  void add_invalidations();
  void add_approvals();
  void add_job_folders(const std::string& folder);
  void add_gateway_receipts(const std::string& jobs, const PublicKey& host);
  [[nodiscard]] std::optional<Timestamp> excused_until() const;

  std::string home_;
  std::optional<Timestamp> pruned_;
  bool has_pruned_list_ = false;
  TracesById starts_;    // by attempt
  TracesById receipts_;  // by attempt
  TracesById jobs_;      // by job
  TracesById lasting_;   // as "add KEY"
};

}  // namespace policyc::evidence
