// Withdraws a job's outputs, and finds the later jobs that used them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/evidence/record.h"
#include "runtime/format/receipt.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

struct Dependent {
  std::string job_id;
  std::string policy;
  std::string file;  // the exported file that it took in
  std::string source_job_id;
};

struct Invalidation {
  std::string job_id;
  std::string place;  // invalidated/JOB in the home
  std::vector<std::string> withdrawn{};
  std::vector<MadeLayer> layers{};      // all withdrawn
  std::vector<std::string> left{};      // why, for each file that is no longer as it was exported
  std::vector<Dependent> dependents{};  // direct or not, in the order of the log
};

// Moves each exported file that is still where it was put, unchanged, to `place`. Repeating it is
// harmless.
Result<Invalidation> invalidate_job(const Home& home, std::string_view job);

bool has_invalidated_folder(const Home& home, const std::string& job_id);

// By job, the number of the last record that invalidated it. That withdraws only the receipts
// before it, since a gateway's job id can be used again.
using InvalidationNumbers = std::map<std::string, std::uint64_t>;
// Adds what an `invalidated` record says, or what a `pruned` record carries on.
void note_invalidations(const Record& record, InvalidationNumbers& numbers);

// The log decides, since `invalidated/` may be cleared; a job's folder there outlasts a lost log.
// This remembers what it has read, so asking again costs only the records that are new.
class InvalidatedJobs {
 public:
  explicit InvalidatedJobs(Home home) : home_(std::move(home)) {}
  bool contains(const Receipt& receipt);

 private:
  void read_records_after(std::uint64_t sequence);

  Home home_;
  InvalidationNumbers jobs_;
  // Of this file, at this length, the records after `oldest_` and up to `newest_` have been read.
  std::uint64_t inode_ = 0;
  std::int64_t length_ = 0;
  std::optional<std::uint64_t> oldest_;
  std::uint64_t newest_ = 0;
};

bool is_invalidated(const Home& home, const Receipt& receipt);

}  // namespace policyc::evidence
