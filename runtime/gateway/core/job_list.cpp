#include "runtime/gateway/core/job_list.h"

#include <charconv>
#include <ranges>

#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"

namespace policyc::gateway {
namespace {

constexpr std::uint64_t largest_page = 200;
constexpr std::size_t cursor_time_length = 16;

struct JobQuery {
  std::optional<JobState> state{};
  std::optional<std::string> policy{};
  std::uint64_t limit = 50;
  std::optional<std::string> after{};
};

// These sort as the jobs do, so a page goes on in the right place even if the job is gone.
std::string cursor_of(const JobHeading& job) {
  return fmt::format("{:016x}{}", job.created.time_since_epoch().count(), job.id);
}

Result<JobQuery> read_job_query(const std::map<std::string, std::string>& given) {
  JobQuery query;
  for (const auto& [name, value] : given) {
    if (name == "state") query.state = TRY(within("state", decode<JobState>(Json(value))));
    if (name == "policy") query.policy = value;
    if (name == "limit") query.limit = parse_unsigned(value).value_or(0);
    if (name == "after") query.after = value;
  }
  if (query.limit == 0 || query.limit > largest_page)
    return fail("`limit` must be from 1 to {}", largest_page);
  if (query.after && !is_lower_hex(*query.after, 48))
    return fail("`after` must be the `next` of an earlier page");
  return query;
}

Reply list_shared_jobs(Cluster& cluster, const Caller& caller, const JobQuery& wanted) {
  cluster::JobFilter filter{.state = wanted.state, .limit = wanted.limit + 1};
  // No policy's name needs an escape, and the database takes only text.
  if (wanted.policy) filter.policy = printable(*wanted.policy);
  if (wanted.after) {
    std::int64_t time = INT64_MAX;
    std::from_chars(wanted.after->data(), wanted.after->data() + cursor_time_length, time, 16);
    filter.before = {Timestamp(Duration(time)), wanted.after->substr(cursor_time_length)};
  }
  auto found = cluster.list_jobs(caller, filter);
  if (!found) return std::move(found.error());
  Json::Object page;
  if (found->size() > wanted.limit) {
    found->pop_back();
    page["next"] = cursor_of(heading_of(found->back().record));
  }
  Json::Array jobs;
  std::ranges::transform(*found, std::back_inserter(jobs), summary_of);
  page["jobs"] = std::move(jobs);
  return {Outcome::ok, std::move(page)};
}

}  // namespace

Reply list_jobs(Scheduler& scheduler, Reporter& reporter, const Caller& caller,
                const std::map<std::string, std::string>& query) {
  const Result<JobQuery> wanted = read_job_query(query);
  if (!wanted) return refusal(Outcome::invalid, wanted.error().message);
  if (Cluster* cluster = scheduler.cluster()) return list_shared_jobs(*cluster, caller, *wanted);
  const std::vector<JobHeading> headings = scheduler.headings_for(caller);
  Json::Object page;
  Json::Array jobs;
  std::string last;
  for (const JobHeading& heading : std::views::reverse(headings)) {
    if (wanted->state.value_or(heading.state) != heading.state ||
        wanted->policy.value_or(heading.policy) != heading.policy ||
        (wanted->after && cursor_of(heading) >= *wanted->after))
      continue;
    const RecordOrRefusal record = scheduler.get(caller, heading.id, {});
    if (!record || wanted->state.value_or(record->state) != record->state) continue;
    if (jobs.size() == wanted->limit) {
      page["next"] = last;
      break;
    }
    jobs.push_back(reporter.summary(*record));
    last = cursor_of(heading);
  }
  page["jobs"] = std::move(jobs);
  return {Outcome::ok, std::move(page)};
}

}  // namespace policyc::gateway
