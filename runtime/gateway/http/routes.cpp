#include "runtime/gateway/http/routes.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/http/openapi.h"

namespace policyc::gateway {
namespace {

Response list_policies(Gateway& gateway, const Call& call) {
  return response_of(gateway.list_policies(*call.caller));
}

Response propose_job(Gateway& gateway, const Call& call) {
  if (has_too_many_values(call.body))
    return refusal(413, fmt::format("the body has more than {} JSON values", json_value_limit));
  const auto proposal = parse_json(call.body);
  if (!proposal) return refusal(400, "the body is not JSON: " + proposal.error().message);
  return response_of(gateway.propose(*call.caller, *proposal, call.wait));
}

Response get_job(Gateway& gateway, const Call& call) {
  return response_of(gateway.get_job(*call.caller, call.job_id, call.wait));
}

Response cancel_job(Gateway& gateway, const Call& call) {
  return response_of(gateway.cancel(*call.caller, call.job_id));
}

Response get_metrics(Gateway& gateway, const Call& call) {
  // From totals, a tenant could subtract its own share.
  const auto is_other = [&](const Caller& other) { return other.tenant != call.caller->tenant; };
  if (!call.is_monitor && std::ranges::any_of(gateway.config().callers, is_other))
    return refusal(
        403,
        "the metrics count other tenants' jobs, so only `serve --monitor CALLER` may read them");
  return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = text_body(gateway.metrics())};
}

Response get_health(Gateway& gateway, const Call& /*call*/) {
  return response_of(gateway.health());
}

Response get_openapi(Gateway& /*gateway*/, const Call& /*call*/) {
  static const std::string description = pretty_json(openapi_description());
  return {.body = text_body(description)};
}

// Gives the job's id, which is empty if the route has none.
std::optional<std::string_view> match(const Route& route, std::string_view path) {
  const auto expected = split(route.path, '/');
  const auto given = split(path, '/');
  if (expected.size() != given.size()) return std::nullopt;
  std::string_view job_id;
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (expected[index] == "{job_id}") {
      job_id = given[index];
    } else if (expected[index] != given[index]) {
      return std::nullopt;
    }
  }
  return job_id;
}

Result<Duration> parse_wait(const Route& route, std::string_view query) {
  constexpr std::string_view prefix = "wait=";
  if (query.empty()) return Duration{};
  if (!route.can_wait) return fail("{} takes no query", route.path);
  const auto count =
      query.starts_with(prefix) ? parse_unsigned(query.substr(prefix.size())) : std::nullopt;
  if (!count || *count > longest_wait_seconds)
    return fail("the only query is `wait=SECONDS`, a whole number up to {}", longest_wait_seconds);
  return seconds(static_cast<std::int64_t>(*count));
}

}  // namespace

const std::vector<Route>& routes() {
  static const std::vector<Route> table{
      {.method = "GET",
       .path = "/v1/policies",
       .name = "list_policies",
       .summary = "List the policies on offer to this caller",
       .reply_schema = "Policies",
       .answer = list_policies},
      {.method = "POST",
       .path = "/v1/jobs",
       .name = "propose_job",
       .summary = "Propose a job, or get the one that has its correlation id",
       .reply_schema = "Job",
       .can_wait = true,
       .takes_proposal = true,
       .answer = propose_job},
      {.method = "GET",
       .path = "/v1/jobs/{job_id}",
       .name = "get_job",
       .summary = "Get a job's state and result",
       .reply_schema = "Job",
       .can_wait = true,
       .answer = get_job},
      {.method = "POST",
       .path = "/v1/jobs/{job_id}/cancel",
       .name = "cancel_job",
       .summary = "Cancel a job",
       .reply_schema = "Job",
       .answer = cancel_job},
      {.method = "GET",
       .path = "/metrics",
       .name = "get_metrics",
       .summary = "Get Prometheus metrics, as the monitor or the only tenant",
       .answer = get_metrics},
      {.method = "GET",
       .path = "/healthz",
       .name = "get_health",
       .summary = "Check that the gateway takes jobs",
       .reply_schema = "Health",
       .is_public = true,
       .answer = get_health},
      {.method = "GET",
       .path = "/openapi.json",
       .name = "get_openapi",
       .summary = "Get this description",
       .reply_schema = "Description",
       .is_public = true,
       .answer = get_openapi}};
  return table;
}

std::expected<Call, Response> find_route(const net::Head& request) {
  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  const std::string_view query = target.substr(std::min(path.size() + 1, target.size()));
  for (const Route& route : routes()) {
    const auto job_id = match(route, path);
    if (!job_id) continue;
    if (route.method != request.method) {
      Response refused = refusal(405, fmt::format("{} takes {}", route.path, route.method));
      refused.fields.push_back({"Allow", std::string(route.method)});
      return std::unexpected(std::move(refused));
    }
    const auto wait = parse_wait(route, query);
    if (!wait) return std::unexpected(refusal(400, wait.error().message));
    return Call{.route = &route, .job_id = std::string(*job_id), .wait = *wait};
  }
  return std::unexpected(refusal(404, "there is no such route: GET /openapi.json lists them"));
}

}  // namespace policyc::gateway
