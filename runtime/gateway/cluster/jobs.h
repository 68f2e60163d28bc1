// The table of jobs: who owns each, and how it stands.
//
// A member claims a job before it makes any record of it, and takes a turn before it starts it. No
// job ever changes its owner, so none runs twice. A statement whose answer was lost may still take
// effect, and so each of these is harmless when it comes late or twice.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/json_fields.h"
#include "runtime/gateway/cluster/member.h"
#include "runtime/gateway/database/database.h"
#include "runtime/gateway/store/job_record.h"
#include "runtime/gateway/store/retention.h"

namespace policyc::gateway::cluster {

struct SharedJob {
  JobRecord record;  // only its id, tenant and state, unless it `is_kept`
  Member owner;
  bool is_owner_up = false;
  std::string claim{};
  bool is_lost = false;  // it ended without its owner's word
  bool is_kept = true;
  bool is_invalidated = false;     // or its owner's host key is revoked
  std::optional<bool> accepted{};  // if it has a receipt
  std::uint64_t denials = 0;
};

// The caller's and its tenant's, for the whole cluster.
struct JobQuotas {
  std::uint64_t per_minute = 0;
  std::uint64_t most_pending = 0;
  std::uint64_t most_running = 0;  // of jobs or of sessions, whichever this is
  Size keep_bytes;
};

enum class Ruling : std::uint8_t {
  claimed,  // it is ours, and has no turn yet
  turn,     // it is ours, and may start
  exists,
  gone,     // it is no longer ours to start
  stale,    // we must hear the cluster's news first
  pending,  // `amount` jobs of the caller have yet to start
  rate,     // the caller must wait `amount` seconds
  full      // the tenant's results have reached `keep_bytes`
};

constexpr auto names_of(Ruling /*value*/) {
  return choices("claimed", "turn", "exists", "gone", "stale", "pending", "rate", "full");
}

struct ClaimAnswer {
  Ruling ruling;
  std::uint64_t amount = 0;
  std::string claim{};
};

Result<ClaimAnswer> claim_job(Database& database, const Standing& standing, const JobRecord& record,
                              const JobQuotas& quotas, bool wants_turn);
Result<Ruling> take_turn(Database& database, const Standing& standing, const JobRecord& record,
                         const JobQuotas& quotas);
// Frees the id. Only for a job that is sure never to have started.
Result<> release_job(Database& database, const std::string& id, const std::string& claim);
Result<> lose_job(Database& database, const std::string& id);
bool is_claim_of(const Standing& standing, const std::string& claim);

struct JobResult {
  std::optional<bool> accepted{};
  std::uint64_t denials = 0;
  Size size{};
  std::optional<Bytes> parcel{};
  std::vector<std::string> outputs{};  // the digests that other jobs may take as inputs
};

// False if the job is another member's, or has ended for good.
Result<bool> put_job(Database& database, const std::string& member, const JobRecord& record,
                     const JobResult& result = {});

// For a database that was restored from a backup. It only takes the id, if nobody has it, and
// counts the job as one that may have started.
Result<> reclaim_job(Database& database, const std::string& member, const JobRecord& record);

Result<std::optional<SharedJob>> find_job(Database& database, const std::string& id);

struct JobFilter {
  std::optional<std::vector<std::string>> tenants{};
  std::optional<JobState> state{};
  std::optional<std::string> policy{};
  bool only_unended = false;
  bool only_sessions = false;
  std::optional<std::pair<Timestamp, std::string>> before{};
  std::uint64_t limit = 100'000;
};

// Those that are kept, the newest first.
Result<std::vector<SharedJob>> list_jobs(Database& database, const JobFilter& filter);
Result<std::vector<SharedJob>> jobs_with_output(Database& database, const std::string& tenant,
                                                const Digest& digest);

// Ends the jobs of lost members if it `may_lose` any, and deletes some of what is no longer kept.
// True if there is more to do.
Result<bool> sweep(Database& database, const Retention& retention, Duration keep_uploads_for,
                   bool may_lose);

Result<std::vector<std::string>> unended_jobs_of(Database& database, const std::string& member);
// Those of `ids` that the table lacks, or whose end it has not heard from `member`.
Result<std::vector<std::string>> unreported_among(Database& database, const std::string& member,
                                                  const std::vector<std::string>& ids);

}  // namespace policyc::gateway::cluster
