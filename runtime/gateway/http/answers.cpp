#include "runtime/gateway/http/answers.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/gateway/console/page.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/core/review_calls.h"
#include "runtime/gateway/core/session_calls.h"
#include "runtime/gateway/http/openapi.h"
#include "runtime/gateway/http/relay.h"
#include "runtime/gateway/http/request.h"
#include "runtime/gateway/mcp/posted.h"
#include "runtime/net/event_loop.h"

namespace policyc::gateway::answers {
namespace {

// A field that comes twice is one list, which no reader here accepts.
std::optional<std::string> field_of(const Call& call, std::string_view name) {
  const auto values = values_of(call.head->fields, name);
  if (values.empty()) return std::nullopt;
  return join({values.begin(), values.end()}, ", ");
}

Asking asking_of(const Call& call) {
  return {field_of(call, "traceparent").value_or(""), [&call] { call.body->release(); },
          call.placement};
}

OrRefusal<Json> parse_body(const Call& call) {
  const auto text = call.body->take_text();
  if (!text) return std::unexpected(unkept_body());
  if (has_too_many_values(*text))
    return std::unexpected(
        refusal(413, fmt::format("the body has more than {} JSON values", json_value_limit)));
  auto body = parse_json(*text);
  if (!body) return std::unexpected(refusal(400, "the body is not JSON: " + body.error().message));
  return std::move(*body);
}

Response with_body(const Call& call, const std::function<Reply(Json)>& answer) {
  auto body = parse_body(call);
  return body ? response_of(answer(std::move(*body))) : std::move(body.error());
}

Reply with_output(Gateway& gateway, const Call& call, Reply job) {
  if (!call.listener) return job;
  return gateway.follow_output(*call.caller, std::move(job), monotonic_time() + call.wait,
                               call.listener);
}

}  // namespace

Response list_policies(Gateway& gateway, const Call& call) {
  return response_of(gateway.list_policies(*call.caller));
}

Response list_sessions(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().list(
      *call.caller, call.relay != nullptr ? call.relay->asking() : nullptr));
}

Response get_session(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().get(*call.caller, call.id(), call.wait));
}

Response take_step(Gateway& gateway, const Call& call) {
  return with_body(call, [&](Json body) {
    // A step may last for long, and must not hold up proposals meanwhile.
    call.body->release();
    return gateway.sessions().step(*call.caller, call.id(), std::move(body), {call.wait},
                                   call.listener);
  });
}

Response list_steps(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().list_steps(*call.caller, call.id()));
}

Response export_outputs(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().export_outputs(*call.caller, call.id()));
}

Response close_session(Gateway& gateway, const Call& call) {
  return response_of(gateway.sessions().close(*call.caller, call.id(), call.wait));
}

Response get_job(Gateway& gateway, const Call& call) {
  return response_of(with_output(gateway, call, gateway.get_job(*call.caller, call.id(), {})));
}

Response list_jobs(Gateway& gateway, const Call& call) {
  return response_of(gateway.list_jobs(*call.caller, call.query));
}

Response cancel_job(Gateway& gateway, const Call& call) {
  return response_of(gateway.cancel(*call.caller, call.id()));
}

Response get_metrics(Gateway& gateway, const Call& call) {
  // From totals, a tenant could subtract its own share.
  const auto config = gateway.config();
  const auto is_other = [&](const Caller& other) { return other.tenant != call.caller->tenant; };
  if (!call.is_monitor && std::ranges::any_of(config->callers, is_other))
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

Response propose_job(Gateway& gateway, const Call& call) {
  return with_body(call, [&](Json body) {
    return with_output(gateway, call,
                       gateway.propose(*call.caller, std::move(body), asking_of(call)));
  });
}

Response open_session(Gateway& gateway, const Call& call) {
  return with_body(call, [&](Json body) {
    return gateway.open_session(*call.caller, std::move(body), asking_of(call), call.wait,
                                call.has_own_wait);
  });
}

Response upload_file(Gateway& gateway, const Call& call) {
  const auto announced =
      call.head->content_length.transform([](std::uint64_t length) { return Size{length}; });
  return response_of(gateway.files().upload(*call.caller, announced, call.upload));
}

Response delete_file(Gateway& gateway, const Call& call) {
  return response_of(gateway.files().remove_upload(*call.caller, call.parts.at("digest")));
}

Response get_output(Gateway& gateway, const Call& call) {
  return response_of(gateway.files().output(*call.caller, call.id(), call.parts.at("path")));
}

Response get_exported(Gateway& gateway, const Call& call) {
  const std::uint64_t number = parse_unsigned(call.parts.at("export")).value_or(0);
  return response_of(
      gateway.files().exported(*call.caller, call.id(), number, call.parts.at("path")));
}

Response get_stdout(Gateway& gateway, const Call& call) {
  return response_of(gateway.files().log(*call.caller, call.id(), false));
}

Response get_stderr(Gateway& gateway, const Call& call) {
  return response_of(gateway.files().log(*call.caller, call.id(), true));
}

Response get_receipt(Gateway& gateway, const Call& call) {
  return response_of(gateway.files().receipt(*call.caller, call.id()));
}

Response list_approvals(Gateway& gateway, const Call& call) {
  return response_of(gateway.reviews().list(*call.caller));
}

Response get_approval(Gateway& gateway, const Call& call) {
  return response_of(gateway.reviews().get(*call.caller, call.id()));
}

Response get_proposed_file(Gateway& gateway, const Call& call) {
  return response_of(gateway.reviews().file(*call.caller, call.id(), call.parts.at("path")));
}

Response decide_approval(Gateway& gateway, const Call& call) {
  return with_body(call, [&](const Json& body) {
    return gateway.reviews().decide(*call.caller, call.id(), body);
  });
}

Response post_mcp(Gateway& gateway, const Call& call) {
  auto text = call.body->take_text();
  if (!text) return unkept_body();
  mcp::PostAnswer answer =
      mcp::answer_post({gateway, *call.caller, call.is_abandoned, call.listener, asking_of(call)},
                       {std::move(*text), field_of(call, "mcp-protocol-version"),
                        field_of(call, "mcp-method"), field_of(call, "mcp-name"), call.send_message,
                        call.begin_waiting, std::bind_front(&Relay::call, call.relay)});
  return {.status = answer.status,
          .type = answer.text.empty() ? "" : "application/json",
          .body = text_body(std::move(answer.text))};
}

Response get_console(Gateway& /*gateway*/, const Call& /*call*/) {
  const ConsolePage& page = console_page();
  return {.type = "text/html; charset=utf-8",
          .body = text_body(page.html),
          .fields = {{"Content-Security-Policy", page.security_policy},
                     {"Referrer-Policy", "no-referrer"},
                     {"Cross-Origin-Opener-Policy", "same-origin"}}};
}

Response get_readiness(Gateway& gateway, const Call& /*call*/) {
  Reply reply;
  net::run_off_thread([&] { reply = gateway.readiness(); });
  return response_of(std::move(reply));
}

Response unkept_body() {
  return refusal(500, "the gateway cannot hold a long body on its disk now");
}

}  // namespace policyc::gateway::answers
