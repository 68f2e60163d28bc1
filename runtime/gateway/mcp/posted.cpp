#include "runtime/gateway/mcp/posted.h"

#include "runtime/base/text.h"
#include "runtime/gateway/core/cluster.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/mcp/forwarding.h"
#include "runtime/gateway/mcp/messages.h"
#include "runtime/gateway/mcp/progress.h"
#include "runtime/gateway/mcp/tools.h"

namespace policyc::gateway::mcp {
namespace {

// The specification has a server assume this one when the field is missing.
constexpr std::string_view version_without_field = "2025-03-26";
constexpr Size largest_batch_answer = mebibytes(16);

// A proxy may route or allow by the fields, so they must say what the body says.
std::optional<std::string> mismatch_in(const Posted& posted, const Message& request,
                                       const Version& declared) {
  if (request.version->is_stateless != declared.is_stateless ||
      (declared.is_stateless && request.params.find("_meta") == nullptr))
    return "MCP-Protocol-Version is not the version in `_meta`";
  if ((declared.is_stateless || posted.method) && posted.method != request.method)
    return "Mcp-Method is not the request's `method`";
  const Json* name = request.params.find("name");
  if (request.method == "tools/call" && (declared.is_stateless || posted.name) &&
      (!posted.name || name == nullptr || *name != Json(*posted.name)))
    return "Mcp-Name is not the tool's `name`";
  return std::nullopt;
}

// Another member may have a configuration of its own while a change is rolled out.
bool is_turned_away(const Json::Object& result) {
  const auto is_error = result.find("isError");
  if (is_error == result.end() || is_error->second != Json(true)) return false;
  const std::string text = canonical_json(result);
  // The error is JSON within a string.
  return std::ranges::any_of(choices("busy", "stopping", "failed", "forbidden", "unauthenticated"),
                             [&](std::string_view code) {
                               return text.contains(fmt::format(R"({{\"code\":\"{}\")", code));
                             });
}

Json::Object run_in_cluster(Cluster& cluster, CallContext context, const Posted& posted,
                            const Json& params) {
  Json::Object result;
  const auto answer_here = [&](Placement placement) {
    context.asking.placement = placement;
    Reply reply = reply_of_tool(context, read_tool_call(params).value());
    std::optional<Detour> detour = std::move(reply.detour);
    result = tool_result(std::move(reply));
    return detour;
  };
  const auto forward = [&](const cluster::Member& member, std::optional<Placement> new_work) {
    Delivery delivery = Delivery::unsent;
    const SendRequest send = [&](HttpRequest request, const BodySink& sink) {
      request.on_sending = [&] { delivery = Delivery::unanswered; };
      auto head =
          posted.call_member(member, new_work.value_or(Placement::here), std::move(request), sink);
      if (head) delivery = Delivery::answered;
      return head;
    };
    Json::Object theirs = forward_tool_call(send, params, posted.notify);
    if (new_work && is_turned_away(theirs)) return Delivery::unanswered;
    if (delivery == Delivery::answered) result = std::move(theirs);
    return delivery;
  };
  auto instead = cluster.follow_detours(context.asking.placement, answer_here, forward);
  return instead ? tool_result(std::move(*instead)) : result;
}

Json answer_call(const CallContext& outer, const Posted& posted, Message request) {
  auto progress = posted.notify ? Progress::wanted_by(request.params) : std::nullopt;
  Asking asking = outer.asking;
  if (std::string own = traceparent_in(request.params); !own.empty())
    asking.traceparent = std::move(own);
  Cluster* cluster = outer.gateway.cluster();
  const Json params = cluster != nullptr ? request.params : Json();
  auto call = read_tool_call(std::exchange(request.params, {}));
  if (!call) return error_response(request.id, ErrorCode::invalid_params, call.error().message);
  // A batch may last for hours.
  const CallerPointer caller = outer.gateway.as_now(outer.caller);
  if (!caller) return response(request, tool_result(caller_has_changed()));
  if (call->may_wait() && !posted.may_wait())
    return response(request, tool_result(refusal(
                                 Outcome::busy,
                                 "too many calls are waiting; try again when one has returned")));
  const OutputListener listener =
      progress ? progress->listener(posted.notify, outer.is_abandoned) : nullptr;
  const CallContext context{outer.gateway, *caller, outer.is_abandoned, listener,
                            std::move(asking)};
  if (cluster == nullptr) return response(request, run_tool(context, std::move(*call)));
  call->arguments.clear();
  return response(request, run_in_cluster(*cluster, context, posted, params));
}

// Null if it needs no answer.
Json answer_message(const CallContext& context, const Posted& posted,
                    std::expected<Message, Json> message, const Version& declared) {
  if (!message) return std::move(message.error());
  if (message->id.is_null()) return {};
  if (auto mismatch = mismatch_in(posted, *message, declared))
    return error_response(message->id, ErrorCode::header_mismatch, std::move(*mismatch));
  return message->method == "tools/call" ? answer_call(context, posted, std::move(*message))
                                         : answer_at_once(*message);
}

unsigned status_for(const Json& answer, const Version& declared) {
  const Json* error = answer.find("error");
  if (error == nullptr) return 200;
  const auto code = static_cast<ErrorCode>(*error->find("code")->if_integer());
  if (code == ErrorCode::method_not_found) return declared.is_stateless ? 404 : 200;
  return code == ErrorCode::invalid_params ? 200 : 400;
}

// Its calls run one after another.
PostAnswer answer_batch(const CallContext& context, const Posted& posted, Json::Array batch,
                        const Version& declared) {
  std::string answers;
  for (Json& member : batch) {
    auto message = read_batch_member(std::move(member), declared);
    if (message && !message->id.is_null() && answers.size() > largest_batch_answer.bytes)
      message =
          std::unexpected(error_response(message->id, ErrorCode::invalid_request,
                                         "the batch's answers are too large, so this was not run"));
    Json answer = answer_message(context, posted, std::move(message), declared);
    if (!answer.is_null())
      answers += (answers.empty() ? "[" : ",") + response_text(std::move(answer), declared);
  }
  return answers.empty() ? PostAnswer{202} : PostAnswer{200, answers + "]\n"};
}

}  // namespace

PostAnswer answer_post(const CallContext& context, Posted posted) {
  const Version* known = version_named(posted.version.value_or(std::string(version_without_field)));
  const Version& declared = known != nullptr ? *known : newest_with_handshake;
  Line line{.text = std::move(posted.text)};
  line.outline.add(line.text);
  auto message = read_message(line, {}, declared);
  std::string().swap(line.text);
  if (known == nullptr && message)
    message = std::unexpected(refuse_version(message->id, *posted.version));
  if (message && !message->batch.empty())
    return answer_batch(context, posted, std::move(message->batch), declared);
  const bool is_unread = !message;
  Json answer = answer_message(context, posted, std::move(message), declared);
  if (answer.is_null()) return {202};
  const unsigned status = is_unread ? 400 : status_for(answer, declared);
  return {status, response_text(std::move(answer), declared) + "\n"};
}

}  // namespace policyc::gateway::mcp
