// A job's record. It is kept twice, as job.json and job.spare, because it is overwritten in place
// and a crash may tear the copy that is being written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/units.h"
#include "runtime/format/keys.h"
#include "runtime/gateway/store/job_state.h"
#include "runtime/gateway/store/state_folder.h"

namespace policyc::gateway {

struct JobRecord {
  std::int64_t format = 1;
  std::string id;
  std::string tenant;
  std::string caller;
  std::string policy;
  std::string correlation_id;
  Digest proposal_digest;
  Digest bundle_digest;
  Digest request_digest;
  JobState state = JobState::queued;  // only `JobStore::advance` changes it
  Timestamp created;
  Timestamp expires;
  std::optional<Timestamp> ended;
  std::string detail;
  std::vector<std::string> notes;
  std::vector<std::string> folders;    // on the host, from which its inputs came
  std::vector<std::string> sources{};  // the jobs whose outputs it was given
  bool is_session = false;
  std::string traceparent{};
  std::string program{};  // its entry program; not stored, since it is only a hint for the pool

  // The owner's host key, in a record that came from a cluster's database. It is not stored.
  std::optional<PublicKey> copied_from{};

  // Once it has ended. The attempt is the one whose receipt is the result, or empty if there is no
  // result. Without it, the ledger of used approvals is asked.
  std::optional<std::string> attempt{};
  std::uint64_t number = 0;  // counts the jobs in the order in which they ended
  Duration ended_by_age_clock{};
  Size kept{};
};

// As much of a record as a search needs.
struct JobHeading {
  std::string id;
  std::string tenant;
  std::string policy;
  JobState state;
  Timestamp created;
};

inline JobHeading heading_of(const JobRecord& record) {
  return {record.id, record.tenant, record.policy, record.state, record.created};
}

// The id follows from the correlation id, so the home's ledger of used approvals refuses a second
// run even when the record is gone. That is why a record need not be synced before its job starts.
std::string job_id_for(std::string_view host, std::string_view tenant,
                       std::string_view correlation_id);
bool is_job_id(std::string_view text);

std::string encode_job_record(const JobRecord& record);
Result<JobRecord> parse_job_record(std::string_view text, std::string_view id);

// From whichever copy is sound. Fails with the kind `no_job_record` if both are missing or empty.
Result<JobRecord> read_job_record(const JobFolder& folder);
// Also rewrites a damaged copy, so it is only for the gateway that holds the state folder.
Result<JobRecord> read_and_mend_job_record(const JobFolder& folder);
// Once a job has a record, this works on a full disk too.
Result<> write_job_record(const JobFolder& folder, const JobRecord& record);

}  // namespace policyc::gateway
