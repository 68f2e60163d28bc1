#include "runtime/gateway/mcp/forwarding.h"

#include <sys/socket.h>
#include <mutex>

#include "runtime/base/text.h"
#include "runtime/gateway/mcp/messages.h"
#include "runtime/gateway/mcp/tools.h"

namespace policyc::gateway::mcp {
namespace {

constexpr Size largest_forwarded_answer = mebibytes(32);
// Longer than any tool waits.
constexpr Duration forwarding_patience = seconds(120);

// Whichever version our own client speaks, the call goes on in one that needs no handshake's state.
std::string forwarded_request(Json params) {
  Json::Object& members = *params.if_object();
  if (Json::Object* meta = members["_meta"].if_object()) {
    std::erase_if(*meta, [](const auto& member) {
      return member.first != "progressToken" && member.first != "traceparent";
    });
  } else {
    members.erase("_meta");
  }
  Json::Object request{{"jsonrpc", "2.0"}, {"id", 1}, {"method", "tools/call"}};
  request["params"] = std::move(params);
  return canonical_json(Json(std::move(request)));
}

// Both kinds of answer have one message on a line: as it is, or as an event's `data`.
class AnswerReader {
 public:
  explicit AnswerReader(const Notify& notify) : notify_(notify) {}

  Result<> add(std::string_view piece) {
    for (const Line& line : lines_.add(piece)) {
      if (line.is_too_long)
        return fail("its answer is larger than {}", to_string(largest_forwarded_answer));
      const std::string_view text = line.text;
      Json message = parse_json(text.substr(text.starts_with("data:") ? 5 : 0)).value_or(Json());
      if (message.find("method") != nullptr) {
        if (notify_) notify_(std::move(message));
      } else if (message.if_object() != nullptr) {
        answer_ = std::move(*message.if_object());
      }
    }
    return {};
  }

  Json::Object result(unsigned status) {
    if (auto found = answer_.extract("result"); found && found.mapped().if_object() != nullptr)
      return std::move(*found.mapped().if_object());
    const Json* code = answer_["error"].find("code");
    // The gateway's own refusal, whose code tells a model whether to try again.
    if (code != nullptr && code->if_string() != nullptr)
      return tool_result({Outcome::failed, std::move(answer_)});
    return tool_result(refusal(status >= 502 ? Outcome::busy : Outcome::failed,
                               fmt::format("the gateway answered {}, with no result", status)));
  }

 private:
  const Notify& notify_;
  LineSplitter lines_{largest_forwarded_answer};
  Json::Object answer_;
};

}  // namespace

Json::Object forward_tool_call(const HttpClient& gateway, Json params, const std::stop_token& stop,
                               const Notify& notify) {
  std::mutex mutex;
  int open_socket = -1;
  const auto hang_up_if_stopped = [&](std::optional<int> socket) {
    const std::scoped_lock lock(mutex);
    open_socket = socket.value_or(open_socket);
    if (stop.stop_requested() && open_socket >= 0) shutdown(open_socket, SHUT_RDWR);
  };
  const std::stop_callback on_stop(stop, [&] { hang_up_if_stopped({}); });
  const SendRequest send = [&](HttpRequest request, const BodySink& sink) {
    request.on_socket = hang_up_if_stopped;
    return gateway.call(request, sink);
  };
  return forward_tool_call(send, std::move(params), notify);
}

Json::Object forward_tool_call(const SendRequest& send, Json params, const Notify& notify) {
  AnswerReader reader(notify);
  const auto head =
      send({.method = "POST",
            .path = "/mcp",
            .fields = {{"Accept", "application/json, text/event-stream"},
                       {"MCP-Protocol-Version", std::string(newest_with_handshake.name)}},
            .json = forwarded_request(std::move(params)),
            .patience = forwarding_patience},
           [&](const net::Head& /*head*/, std::string_view piece) { return reader.add(piece); });
  if (head) return reader.result(head->status);
  return tool_result(
      refusal(Outcome::busy, "the gateway cannot be reached now: " + head.error().message));
}

}  // namespace policyc::gateway::mcp
