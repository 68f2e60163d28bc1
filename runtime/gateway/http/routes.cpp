#include "runtime/gateway/http/routes.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/core/session_calls.h"
#include "runtime/gateway/http/openapi.h"

namespace policyc::gateway {
namespace {

Response list_policies(Gateway& gateway, const Call& call) {
  return response_of(gateway.list_policies(*call.caller));
}

Response with_body(const Call& call, const std::function<Reply(Json)>& answer) {
  if (has_too_many_values(call.body))
    return refusal(413, fmt::format("the body has more than {} JSON values", json_value_limit));
  auto body = parse_json(call.body);
  if (!body) return refusal(400, "the body is not JSON: " + body.error().message);
  return response_of(answer(std::move(*body)));
}

// `ask` takes how long to wait.
Reply job_for(Gateway& gateway, const Call& call, const std::function<Reply(Duration)>& ask) {
  if (!call.listener) return ask(call.wait);
  const Instant deadline = monotonic_time() + call.wait;
  return gateway.follow_output(*call.caller, ask({}), deadline, call.listener);
}

Response propose_job(Gateway& gateway, const Call& call) {
  return with_body(call, [&](const Json& body) {
    return job_for(gateway, call,
                   [&](Duration wait) { return gateway.propose(*call.caller, body, wait); });
  });
}

Response open_session(Gateway& gateway, const Call& call) {
  return with_body(
      call, [&](const Json& body) { return gateway.open_session(*call.caller, body, call.wait); });
}

Response list_sessions(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().list(*call.caller));
}

Response get_session(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().get(*call.caller, call.job_id, call.wait));
}

Response take_step(Gateway& gateway, const Call& call) {
  return with_body(call, [&](Json body) {
    return gateway.sessions().step(*call.caller, call.job_id, std::move(body), {call.wait},
                                   call.listener);
  });
}

Response export_outputs(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().export_outputs(*call.caller, call.job_id));
}

Response close_session(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().close(*call.caller, call.job_id, call.wait));
}

Response get_job(Gateway& gateway, const Call& call) {
  return response_of(job_for(gateway, call, [&](Duration wait) {
    return gateway.get_job(*call.caller, call.job_id, wait);
  }));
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
    if (expected[index].starts_with('{')) {
      job_id = given[index];
    } else if (expected[index] != given[index]) {
      return std::nullopt;
    }
  }
  return job_id;
}

Result<Duration> parse_wait(const Route& route, std::string_view query) {
  constexpr std::string_view prefix = "wait=";
  if (query.empty()) return route.usual_wait;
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
       .body_schema = "Proposal",
       .answer = propose_job,
       .can_stream = true},
      {.method = "GET",
       .path = "/v1/jobs/{job_id}",
       .name = "get_job",
       .summary = "Get a job's state and result",
       .reply_schema = "Job",
       .can_wait = true,
       .answer = get_job,
       .can_stream = true},
      {.method = "POST",
       .path = "/v1/jobs/{job_id}/cancel",
       .name = "cancel_job",
       .summary = "Cancel a job",
       .reply_schema = "Job",
       .answer = cancel_job},
      {.method = "POST",
       .path = "/v1/sessions",
       .name = "open_session",
       .summary = "Open a session, or get the one that has its correlation id",
       .reply_schema = "Session",
       .can_wait = true,
       .body_schema = "Opening",
       .answer = open_session,
       .waits_itself = true,
       .usual_wait = longest_wait},
      {.method = "GET",
       .path = "/v1/sessions",
       .name = "list_sessions",
       .summary = "List the sessions that have not ended",
       .reply_schema = "Sessions",
       .answer = list_sessions},
      {.method = "GET",
       .path = "/v1/sessions/{session_id}",
       .name = "get_session",
       .summary = "Get a session's state and result",
       .reply_schema = "Session",
       .can_wait = true,
       .answer = get_session,
       .waits_itself = true},
      {.method = "POST",
       .path = "/v1/sessions/{session_id}/steps",
       .name = "take_step",
       .summary = "Take a step, or wait for one",
       .reply_schema = "StepAnswer",
       .can_wait = true,
       .body_schema = "Step",
       .answer = take_step,
       .waits_itself = true,
       .usual_wait = Duration::max(),
       .can_stream = true},
      {.method = "POST",
       .path = "/v1/sessions/{session_id}/export",
       .name = "export_outputs",
       .summary = "Inspect and export what /out holds now",
       .reply_schema = "Export",
       .answer = export_outputs},
      {.method = "POST",
       .path = "/v1/sessions/{session_id}/close",
       .name = "close_session",
       .summary = "Close a session, and get its result",
       .reply_schema = "Session",
       .can_wait = true,
       .answer = close_session,
       .waits_itself = true,
       .usual_wait = longest_wait},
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
  std::vector<std::string> methods;
  std::string_view matched;
  for (const Route& route : routes()) {
    const auto job_id = match(route, path);
    if (!job_id) continue;
    if (route.method != request.method) {
      methods.emplace_back(route.method);
      matched = route.path;
      continue;
    }
    const auto wait = parse_wait(route, query);
    if (!wait) return std::unexpected(refusal(400, wait.error().message));
    return Call{.route = &route,
                .job_id = std::string(*job_id),
                .wait = *wait,
                .has_own_wait = !query.empty()};
  }
  if (!methods.empty()) {
    Response refused = refusal(405, fmt::format("{} takes {}", matched, join(methods, " or ")));
    refused.fields.push_back({"Allow", join(methods, ", ")});
    return std::unexpected(std::move(refused));
  }
  return std::unexpected(refusal(404, "there is no such route: GET /openapi.json lists them"));
}

}  // namespace policyc::gateway
