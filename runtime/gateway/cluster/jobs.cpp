#include "runtime/gateway/cluster/jobs.h"

#include <algorithm>

#include "runtime/base/random.h"
#include "runtime/format/keys.h"

namespace policyc::gateway::cluster {
namespace {

constexpr std::string_view job_columns =
    "select j.id, j.tenant, j.state, j.record, j.owner, m.address, is_up(m), m.host_key, j.claim, "
    "j.is_lost, "
    "j.is_kept, m.is_revoked or exists (select from revocations where kind = 'job' and subject = "
    "j.id collate \"default\"), "
    "j.accepted, j.denials";
constexpr std::string_view with_owner = "join members m on m.id = j.owner";

Result<SharedJob> shared_job_in(const Row& row) {
  SharedJob job{.record = {.id = row.text(0), .tenant = row.text(1)},
                .owner = {row.text(4), row.text(5)},
                .is_owner_up = row.flag(6),
                .claim = row.text(8),
                .is_lost = row.flag(9),
                .is_kept = row.flag(10),
                .is_invalidated = row.flag(11),
                .denials = row.number(13)};
  if (!row.text(12).empty()) job.accepted = row.flag(12) && !job.is_invalidated;
  if (job.is_kept)
    job.record = TRY(within("job " + row.text(0), parse_job_record(row.text(3), row.text(0))));
  job.record.state = TRY(decode<JobState>(row.text(2)));
  job.record.copied_from = TRY(parse_public_key(row.text(7)));
  if (job.is_lost) {
    job.record.attempt = "";
    job.record.detail = job.record.state == JobState::uncertain
                            ? "the gateway that had it was lost, so it may have had effects, and "
                              "will not be run again"
                            : "the gateway that had it was lost, and it never started";
  }
  return job;
}

Result<std::vector<SharedJob>> shared_jobs_in(const Rows& rows) {
  std::vector<SharedJob> jobs;
  for (const Row& row : rows) jobs.push_back(TRY(shared_job_in(row)));
  return jobs;
}

std::vector<std::string> first_column_of(const Rows& rows) {
  std::vector<std::string> texts;
  texts.reserve(rows.size());
  for (const Row& row : rows) texts.push_back(row.text(0));
  return texts;
}

std::int64_t milliseconds_of(Timestamp time) { return time.time_since_epoch().count(); }

}  // namespace

Result<ClaimAnswer> claim_job(Database& database, const Standing& standing, const JobRecord& record,
                              const JobQuotas& quotas, bool wants_turn) {
  std::string claim = fmt::format("{} {}", standing.instance, random_hex(8));
  const Row row = TRY(database.run_for_row(
      "select * from claim_job($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, "
      "$16, $17)",
      {standing.member, standing.instance, standing.revocations, record.id, claim, record.tenant,
       record.caller, record.policy, record.is_session, milliseconds_of(record.created),
       name_in(record.state), Bytes{encode_job_record(record)}, wants_turn, quotas.per_minute,
       quotas.most_pending, quotas.most_running, quotas.keep_bytes}));
  return ClaimAnswer{TRY(decode<Ruling>(row.text(0))), row.number(1), std::move(claim)};
}

bool is_claim_of(const Standing& standing, const std::string& claim) {
  return claim.starts_with(fmt::format("{} ", standing.instance));
}

Result<Ruling> take_turn(Database& database, const Standing& standing, const JobRecord& record,
                         const JobQuotas& quotas) {
  const Row row =
      TRY(database.run_for_row("select take_turn($1, $2, $3, $4, $5, $6, $7)",
                               {standing.member, standing.instance, standing.revocations, record.id,
                                record.caller, quotas.most_running, quotas.keep_bytes}));
  return decode<Ruling>(row.text(0));
}

Result<> release_job(Database& database, const std::string& id, const std::string& claim) {
  TRY(database.run("delete from jobs where id = $1 and claim = $2 and ended is null", {id, claim}));
  return {};
}

Result<> lose_job(Database& database, const std::string& id) {
  TRY(database.run("select lose_jobs(array[$1::text])", {id}));
  return {};
}

Result<bool> put_job(Database& database, const std::string& member, const JobRecord& record,
                     const JobResult& result) {
  return TRY(database.run_for_row(
                 "select put_job($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)",
                 {member, record.id, record.tenant, record.caller, record.policy, record.is_session,
                  milliseconds_of(record.created), name_in(record.state),
                  Bytes{encode_job_record(record)}, has_ended(record.state), result.accepted,
                  result.denials, result.size, result.parcel, result.outputs}))
      .flag(0);
}

Result<> reclaim_job(Database& database, const std::string& member, const JobRecord& record) {
  TRY(
      database.run("insert into jobs (id, tenant, caller, policy, is_session, created, owner, "
                   "claim, state, record) "
                   "values ($1, $2, $3, $4, $5, $6, $7, '', 'running', $8) on conflict do nothing",
                   {record.id, record.tenant, record.caller, record.policy, record.is_session,
                    milliseconds_of(record.created), member, Bytes{encode_job_record(record)}}));
  return {};
}

Result<std::optional<SharedJob>> find_job(Database& database, const std::string& id) {
  const Rows rows = TRY(database.run(
      fmt::format("{} from jobs j {} where j.id = $1", job_columns, with_owner), {id}));
  if (rows.empty()) return std::nullopt;
  return TRY(shared_job_in(rows.front()));
}

// The statement is built so that each kind of list has an index to follow.
Result<std::vector<SharedJob>> list_jobs(Database& database, const JobFilter& filter) {
  const bool only_unended = filter.only_unended || (filter.state && !has_ended(*filter.state));
  const bool has_one_tenant = filter.tenants && filter.tenants->size() == 1;
  const std::string statement = fmt::format(
      "with source as {} (select * from jobs where {}) {} from (select * from source where {} "
      "and ($2::text is null or state = $2) and ($3::text is null or policy = $3) and (is_session "
      "or not $4) "
      "and (created, id) < ($5, $6) order by created desc, id desc limit $7) j {} order by "
      "j.created desc, j.id desc",
      only_unended ? "materialized" : "not materialized",
      only_unended ? "ended is null" : "is_kept", job_columns,
      has_one_tenant ? "tenant = ($1::text[])[1]" : "($1::text[] is null or tenant = any ($1))",
      with_owner);
  const auto [time, id] = filter.before.value_or(std::pair(Timestamp::max(), std::string()));
  const auto state = filter.state ? std::optional(name_in(*filter.state)) : std::nullopt;
  return shared_jobs_in(
      TRY(database.run(statement, {filter.tenants, state, filter.policy, filter.only_sessions,
                                   milliseconds_of(time), id, filter.limit})));
}

Result<std::vector<SharedJob>> jobs_with_output(Database& database, const std::string& tenant,
                                                const Digest& digest) {
  return shared_jobs_in(TRY(database.run(
      fmt::format(
          "{} from outputs o join jobs j on j.id = o.job {} where o.tenant = $1 and o.digest = $2 "
          "order by j.created desc limit 1000",
          job_columns, with_owner),
      {tenant, digest.hex()})));
}

Result<bool> sweep(Database& database, const Retention& retention, Duration keep_uploads_for,
                   bool may_lose) {
  // PostgreSQL's dates reach back only some thousands of years.
  constexpr Duration longest_age = std::chrono::years(1000);
  return TRY(database.run_for_row("select sweep($1, $2, $3, $4)",
                                  {std::min(retention.keep_for, longest_age), retention.keep_jobs,
                                   std::min(keep_uploads_for, longest_age), may_lose}))
      .flag(0);
}

Result<std::vector<std::string>> unended_jobs_of(Database& database, const std::string& member) {
  return first_column_of(
      TRY(database.run("select id from jobs where ended is null and owner = $1", {member})));
}

Result<std::vector<std::string>> unreported_among(Database& database, const std::string& member,
                                                  const std::vector<std::string>& ids) {
  constexpr std::ptrdiff_t batch = 1000;
  std::vector<std::string> unreported;
  for (auto first = ids.begin(); first != ids.end();) {
    const std::vector some(first, first + std::min(batch, ids.end() - first));
    first += std::ssize(some);
    const Rows rows =
        TRY(database.run("select given from unnest($2::text[]) as given where coalesce((select "
                         "owner = $1 and is_kept and "
                         "(ended is null or is_lost) from jobs where id = given), true)",
                         {member, some}));
    std::ranges::move(first_column_of(rows), std::back_inserter(unreported));
  }
  return unreported;
}

}  // namespace policyc::gateway::cluster
