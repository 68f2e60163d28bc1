// An ended job's files, on their way to the database and back. A member that does not own the job
// answers from a copy of its folder, so every answer is made by the same code as on one machine.
#pragma once

#include <map>
#include <mutex>

#include "runtime/format/receipt.h"
#include "runtime/gateway/cluster/jobs.h"
#include "runtime/gateway/store/state_folder.h"

namespace policyc::gateway::cluster {

// Sends the job's end with its files, in one statement unless they are large.
Result<> put_result(Database& database, const std::string& member, const JobFolder& folder,
                    const JobRecord& record, const std::optional<Receipt>& receipt);

// Any thread may use it.
class JobCopies {
 public:
  JobCopies(Database& database, StateFolder state)
      : database_(database), state_(std::move(state)) {}

  // Comes first, and removes those of an earlier gateway.
  Result<> clear();
  // Afterwards `folder_of(job.record)` has the files for a while. The job must have ended, and be
  // kept.
  Result<> fetch(const SharedJob& job);
  void drop_idle();

 private:
  Result<> unpack(const JobRecord& record, const std::string& draft);

  Database& database_;
  StateFolder state_;
  std::mutex mutex_;
  std::map<std::string, Instant> last_used_;  // by path
};

}  // namespace policyc::gateway::cluster
