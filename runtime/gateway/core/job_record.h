// What the state folder holds of each job: jobs/ID/, with job.json as its record and job.spare
// as a copy of that.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/json_fields.h"
#include "runtime/gateway/core/config.h"

namespace policyc::gateway {

enum class JobState : std::uint8_t {
  waiting,
  queued,
  running,
  finished,
  rejected,
  expired,
  cancelled,
  uncertain
};

constexpr auto names_of(JobState /*value*/) {
  return choices("waiting", "queued", "running", "finished", "rejected", "expired", "cancelled",
                 "uncertain");
}

constexpr bool has_ended(JobState state) { return state > JobState::running; }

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
  JobState state = JobState::queued;
  Timestamp created;
  Timestamp expires;
  std::optional<Timestamp> ended;
  std::string detail;
  std::vector<std::string> notes;
  std::vector<std::string> folders;  // on the host, from which its inputs came

  // Once it has ended. The attempt is the one whose receipt is the result, or empty if there is no
  // result. Without it, the ledger of used approvals is asked.
  std::optional<std::string> attempt{};
  std::uint64_t number = 0;  // counts the jobs in the order in which they ended
  Duration ended_by_age_clock{};
  Size kept{};
};

// The id follows from the correlation id, so the home's ledger of used approvals refuses a second
// run even when the record is gone. That is why a record need not be synced before its job starts.
std::string job_id_for(std::string_view host, std::string_view tenant,
                       std::string_view correlation_id);
bool is_job_id(std::string_view text);
bool was_started(const GatewayConfig& config, std::string_view id);

struct JobFolder {
  JobFolder(const GatewayConfig& config, std::string_view id);

  std::string path;
  [[nodiscard]] std::string record() const { return path + "/job.json"; }
  [[nodiscard]] std::string spare_record() const { return path + "/job.spare"; }
  [[nodiscard]] std::string request() const { return path + "/job.request"; }
  [[nodiscard]] std::string files() const { return path + "/files"; }
  [[nodiscard]] std::string decision() const { return path + "/decision"; }
  [[nodiscard]] std::string receipt() const { return path + "/receipt.json"; }
  [[nodiscard]] std::string invalidation() const { return path + "/invalidated"; }
  [[nodiscard]] std::string out() const { return path + "/out"; }
  [[nodiscard]] std::string standard_output() const { return path + "/stdout"; }
  [[nodiscard]] std::string standard_error() const { return path + "/stderr"; }
};

std::string jobs_folder(const GatewayConfig& config);
// The gateway's own copy, which a rebuild of the configured file cannot disturb.
std::string kept_bundle_path(const GatewayConfig& config, const Digest& bundle);

// From whichever copy is sound. Fails with system_code ENOENT if both are missing or empty.
Result<JobRecord> read_job_record(const JobFolder& folder);
// Also rewrites a damaged copy, so it is only for the gateway that holds the state folder.
Result<JobRecord> read_and_mend_job_record(const JobFolder& folder);
// Once a job has a record, this works on a full disk too.
Result<> write_job_record(const JobFolder& folder, const JobRecord& record);

}  // namespace policyc::gateway
