#include "runtime/gateway/http/routes.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/gateway/http/answers.h"
#include "runtime/rules/network/url_path.h"

namespace policyc::gateway {
namespace {

// Gives the parts that the route names.
std::optional<std::map<std::string, std::string>> match(const Route& route, std::string_view path) {
  const auto expected = split(route.path, '/');
  auto given = split(path, '/');
  if (expected.back() == "{path}" && given.size() > expected.size()) {
    given.resize(expected.size());
    given.back() = std::string_view(given.back().begin(), path.end());
  }
  if (expected.size() != given.size()) return std::nullopt;
  std::map<std::string, std::string> parts;
  for (std::size_t index = 0; index < given.size(); ++index) {
    const std::string_view part = expected[index];
    if (part.starts_with('{')) {
      parts.emplace(part.substr(1, part.size() - 2), percent_decoded(given[index]));
    } else if (part != given[index]) {
      return std::nullopt;
    }
  }
  return parts;
}

Result<> read_query(std::string_view query, Call& call) {
  constexpr std::string_view wait_prefix = "wait=";
  const Route& route = *call.route;
  call.wait = route.usual_wait;
  if (query.empty()) return {};
  if (route.can_wait) {
    const auto count = query.starts_with(wait_prefix)
                           ? parse_unsigned(query.substr(wait_prefix.size()))
                           : std::nullopt;
    if (!count || *count > longest_wait_seconds)
      return fail("the only query is `wait=SECONDS`, a whole number up to {}",
                  longest_wait_seconds);
    call.wait = seconds(static_cast<std::int64_t>(*count));
    call.has_own_wait = true;
    return {};
  }
  if (route.query.empty()) return fail("{} takes no query", route.path);
  for (const std::string_view pair : split(query, '&')) {
    const std::string_view name = pair.substr(0, pair.find('='));
    if (name == pair || std::ranges::count(route.query, name) == 0 ||
        !call.query.emplace(name, percent_decoded(pair.substr(name.size() + 1))).second)
      return fail("the query may give a value to each of {}, once", join(route.query, ", "));
  }
  return {};
}

}  // namespace

const std::vector<Route>& routes() {
  static const std::vector<Route> table{
      {.method = "GET",
       .path = "/v1/policies",
       .name = "list_policies",
       .summary = "List the policies on offer to this caller",
       .reply_schema = "Policies",
       .answer = answers::list_policies},
      {.method = "POST",
       .path = "/v1/jobs",
       .name = "propose_job",
       .summary = "Propose a job, or get the one that has its correlation id",
       .reply_schema = "Job",
       .can_wait = true,
       .body_schema = "Proposal",
       .answer = answers::propose_job,
       .can_stream = true},
      {.method = "GET",
       .path = "/v1/jobs/{job_id}",
       .name = "get_job",
       .summary = "Get a job's state and result",
       .reply_schema = "Job",
       .audience = Audience::both,
       .can_wait = true,
       .answer = answers::get_job,
       .can_stream = true},
      {.method = "POST",
       .path = "/v1/jobs/{job_id}/cancel",
       .name = "cancel_job",
       .summary = "Cancel a job",
       .reply_schema = "Job",
       .audience = Audience::both,
       .answer = answers::cancel_job},
      {.method = "POST",
       .path = "/v1/sessions",
       .name = "open_session",
       .summary = "Open a session, or get the one that has its correlation id",
       .reply_schema = "Session",
       .can_wait = true,
       .body_schema = "Opening",
       .answer = answers::open_session,
       .waits_itself = true,
       .usual_wait = longest_wait},
      {.method = "GET",
       .path = "/v1/sessions",
       .name = "list_sessions",
       .summary = "List the sessions that have not ended",
       .reply_schema = "Sessions",
       .answer = answers::list_sessions},
      {.method = "GET",
       .path = "/v1/sessions/{session_id}",
       .name = "get_session",
       .summary = "Get a session's state and result",
       .reply_schema = "Session",
       .can_wait = true,
       .answer = answers::get_session,
       .waits_itself = true},
      {.method = "POST",
       .path = "/v1/sessions/{session_id}/steps",
       .name = "take_step",
       .summary = "Take a step, or wait for one",
       .reply_schema = "StepAnswer",
       .can_wait = true,
       .body_schema = "Step",
       .answer = answers::take_step,
       .waits_itself = true,
       .usual_wait = Duration::max(),
       .can_stream = true},
      {.method = "POST",
       .path = "/v1/sessions/{session_id}/export",
       .name = "export_outputs",
       .summary = "Inspect and export what /out holds now",
       .reply_schema = "Export",
       .answer = answers::export_outputs},
      {.method = "POST",
       .path = "/v1/sessions/{session_id}/close",
       .name = "close_session",
       .summary = "Close a session, and get its result",
       .reply_schema = "Session",
       .can_wait = true,
       .answer = answers::close_session,
       .waits_itself = true,
       .usual_wait = longest_wait},
      {.method = "GET",
       .path = "/v1/sessions/{session_id}/steps",
       .name = "list_steps",
       .summary = "List the latest steps that a session has taken",
       .reply_schema = "Steps",
       .audience = Audience::both,
       .answer = answers::list_steps},
      {.method = "GET",
       .path = "/v1/jobs",
       .name = "list_jobs",
       .summary = "List jobs and sessions, newest first",
       .reply_schema = "Jobs",
       .audience = Audience::both,
       .answer = answers::list_jobs,
       .query = {"state", "policy", "limit", "after"}},
      {.method = "GET",
       .path = "/v1/jobs/{job_id}/outputs/{path}",
       .name = "get_output",
       .summary = "Download an exported output",
       .reply_schema = raw_bytes,
       .audience = Audience::both,
       .answer = answers::get_output},
      {.method = "GET",
       .path = "/v1/jobs/{job_id}/stdout",
       .name = "get_stdout",
       .summary = "Download a job's standard output",
       .reply_schema = raw_bytes,
       .audience = Audience::both,
       .answer = answers::get_stdout},
      {.method = "GET",
       .path = "/v1/jobs/{job_id}/stderr",
       .name = "get_stderr",
       .summary = "Download a job's standard error",
       .reply_schema = raw_bytes,
       .audience = Audience::both,
       .answer = answers::get_stderr},
      {.method = "GET",
       .path = "/v1/jobs/{job_id}/receipt",
       .name = "get_receipt",
       .summary = "Download the signed receipt",
       .reply_schema = raw_bytes,
       .audience = Audience::both,
       .answer = answers::get_receipt},
      {.method = "GET",
       .path = "/v1/sessions/{session_id}/exports/{export}/{path}",
       .name = "get_exported",
       .summary = "Download a file of one of a session's exports",
       .reply_schema = raw_bytes,
       .audience = Audience::both,
       .answer = answers::get_exported},
      {.method = "POST",
       .path = "/v1/files",
       .name = "upload_file",
       .summary = "Upload a file, which proposals can then name by its digest",
       .reply_schema = "Upload",
       .body_schema = raw_bytes,
       .answer = answers::upload_file},
      {.method = "DELETE",
       .path = "/v1/files/{digest}",
       .name = "delete_file",
       .summary = "Delete an upload",
       .reply_schema = "Upload",
       .answer = answers::delete_file},
      {.method = "GET",
       .path = "/v1/approvals",
       .name = "list_approvals",
       .summary = "List the jobs that wait for people",
       .reply_schema = "Approvals",
       .audience = Audience::reviewers,
       .answer = answers::list_approvals},
      {.method = "GET",
       .path = "/v1/approvals/{job_id}",
       .name = "get_approval",
       .summary = "Get a waiting job's frozen request and bundle",
       .reply_schema = "Approval",
       .audience = Audience::reviewers,
       .answer = answers::get_approval},
      {.method = "GET",
       .path = "/v1/approvals/{job_id}/files/{path}",
       .name = "get_proposed_file",
       .summary = "Download code/NAME, in/INPUT/NAME or stdin of a waiting job",
       .reply_schema = raw_bytes,
       .audience = Audience::reviewers,
       .answer = answers::get_proposed_file},
      {.method = "POST",
       .path = "/v1/approvals/{job_id}",
       .name = "decide_approval",
       .summary = "Add a signature to a waiting job, or reject it",
       .reply_schema = "Job",
       .audience = Audience::reviewers,
       .body_schema = "Decision",
       .answer = answers::decide_approval},
      {.method = "POST",
       .path = "/mcp",
       .name = "post_mcp",
       .summary = "Send a message of the Model Context Protocol",
       .reply_schema = "McpMessage",
       .body_schema = "McpMessage",
       .answer = answers::post_mcp,
       .waits_itself = true},
      {.method = "GET",
       .path = "/console",
       .name = "get_console",
       .summary = "Get the reviewers' page",
       .audience = Audience::anybody,
       .answer = answers::get_console},
      {.method = "GET",
       .path = "/readyz",
       .name = "get_readiness",
       .summary = "Check that a job could run and be recorded now",
       .reply_schema = "Health",
       .audience = Audience::anybody,
       .answer = answers::get_readiness},
      {.method = "GET",
       .path = "/metrics",
       .name = "get_metrics",
       .summary = "Get Prometheus metrics, as the monitor or the only tenant",
       .answer = answers::get_metrics},
      {.method = "GET",
       .path = "/healthz",
       .name = "get_health",
       .summary = "Check that the gateway takes jobs",
       .reply_schema = "Health",
       .audience = Audience::anybody,
       .answer = answers::get_health},
      {.method = "GET",
       .path = "/openapi.json",
       .name = "get_openapi",
       .summary = "Get this description",
       .reply_schema = "Description",
       .audience = Audience::anybody,
       .answer = answers::get_openapi}};
  return table;
}

const std::string& Call::id() const {
  return parts.at(parts.contains("job_id") ? "job_id" : "session_id");
}

std::expected<Call, Response> find_route(const net::Head& request) {
  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  const std::string_view query = target.substr(std::min(path.size() + 1, target.size()));
  std::vector<std::string> methods;
  std::string_view matched;
  for (const Route& route : routes()) {
    auto parts = match(route, path);
    if (!parts) continue;
    if (route.method != request.method) {
      methods.emplace_back(route.method);
      matched = route.path;
      continue;
    }
    Call call{.route = &route, .parts = std::move(*parts)};
    if (const auto read = read_query(query, call); !read)
      return std::unexpected(refusal(400, read.error().message));
    return call;
  }
  if (!methods.empty()) {
    Response refused = refusal(405, fmt::format("{} takes {}", matched, join(methods, " or ")));
    refused.fields.push_back({"Allow", join(methods, ", ")});
    return std::unexpected(std::move(refused));
  }
  return std::unexpected(refusal(404, "there is no such route: GET /openapi.json lists them"));
}

}  // namespace policyc::gateway
