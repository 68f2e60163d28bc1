#include "runtime/gateway/mcp/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/gateway/mcp/calls.h"
#include "runtime/gateway/mcp/forwarding.h"
#include "runtime/gateway/mcp/framing.h"
#include "runtime/gateway/mcp/messages.h"
#include "runtime/gateway/mcp/progress.h"
#include "runtime/gateway/mcp/tools.h"

namespace policyc::gateway::mcp {
namespace {

constexpr Size envelope_allowance = kibibytes(64);
// Beyond this no request is read until the client takes some responses.
constexpr Size largest_backlog = mebibytes(16);
constexpr Duration stall_limit = seconds(10);
constexpr Duration parting_patience = seconds(1);

// Who carries out the tool calls: a gateway that we open, or else a remote one.
struct Backend {
  std::string config_path{};
  std::string caller_name{};
  const HttpClient* remote = nullptr;
};

class Server {
 public:
  Server(Backend backend, Size largest_proposal, Fd wakeup)
      : backend_(std::move(backend)),
        longest_{largest_proposal.bytes + envelope_allowance.bytes},
        lines_(longest_),
        calls_(std::move(wakeup)) {}

  Result<> run(int stop) {
    while (!input_has_ended_) {
      const bool is_reading = outbox_.backlog() <= largest_backlog;
      const bool has_deadline = !is_reading || lines_.has_unfinished();
      std::array<pollfd, 4> watched{{
          {.fd = stop, .events = POLLIN},
          {.fd = is_reading ? STDIN_FILENO : -1, .events = POLLIN},
          {.fd = outbox_.backlog().bytes > 0 ? STDOUT_FILENO : -1, .events = POLLOUT},
          {.fd = calls_.descriptor(), .events = POLLIN},
      }};
      const int ready = poll(watched.data(), watched.size(),
                             has_deadline ? static_cast<int>(stall_limit.count()) : -1);
      if (ready < 0 && errno != EINTR) return fail_errno("cannot wait for the client");
      if (ready == 0 && !is_reading)
        return fail("the client has read no response for {}", to_string(stall_limit));
      if (ready == 0) drop_stalled_line();
      if (watched[0].revents != 0) break;
      if (watched[3].revents != 0) collect_responses();
      if (watched[1].revents != 0) TRY(read_requests());
      TRY(outbox_.send());
    }
    // So that `policygate mcp </dev/null` tries out a configuration.
    return input_has_ended_ && !was_probed_ ? open_gateway() : Result<>();
  }

  // Every call is still answered, if the client is there to read it.
  void finish() {
    if (gateway_) gateway_->shut_down();
    calls_.hurry();
    while (!calls_.empty()) {
      if (wait_readable(calls_.descriptor(), seconds(1))) collect_responses();
    }
    pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
    while (outbox_.backlog().bytes > 0) {
      if (poll(&output, 1, static_cast<int>(parting_patience.count())) <= 0 || !outbox_.send())
        return;
    }
  }

 private:
  // Not at the start: a client may run a copy of us only to ask `server/discover`, and that copy
  // would start the queued jobs and then interrupt them.
  Result<> open_gateway() {
    if (gateway_ || backend_.remote != nullptr) return {};
    gateway_ = TRY(Gateway::open(backend_.config_path));
    caller_ = gateway_->caller_named(backend_.caller_name);
    if (caller_ == nullptr)
      return fail("{} has no caller `{}`", backend_.config_path, backend_.caller_name);
    return {};
  }

  Result<> read_requests() {
    std::array<char, 65536> buffer;  // NOLINT(*-member-init)
    const std::size_t count = TRY(read_some(STDIN_FILENO, buffer.data(), buffer.size()));
    input_has_ended_ = count == 0;
    if (input_has_ended_) TRY(handle(lines_.take_unfinished()));
    for (const Line& line : lines_.add({buffer.data(), count})) TRY(handle(line));
    return {};
  }

  void drop_stalled_line() {
    deliver({.response = refuse_unread(
                 lines_.take_unfinished(), ErrorCode::parse_error,
                 fmt::format("a message stalled for {} before its line break, and was dropped",
                             to_string(stall_limit)))});
  }

  void collect_responses() {
    for (Answer& answer : calls_.take_answers()) deliver(std::move(answer));
    for (const Json& notification : calls_.take_notifications()) {
      if (outbox_.backlog() <= largest_backlog) outbox_.add(canonical_json(notification));
    }
  }

  void deliver(Answer answer) {
    std::string text =
        answer.response.is_null() ? "" : response_text(std::move(answer.response), *agreed_);
    if (answer.batch != BatchId::none) text = batches_.settle(answer.batch, text).value_or("");
    if (!text.empty()) outbox_.add(std::move(text));
    // Ending the waits completes the batches that hold so much back.
    if (batches_.held() > largest_backlog) calls_.hurry();
  }

  Result<> handle(const Line& line) {
    if (!line.is_too_long && trim(line.text).empty()) return {};
    auto message = read_message(line, longest_, *agreed_);
    if (message && message->method == "server/discover") {
      was_probed_ = true;
    } else {
      TRY(open_gateway());
    }
    if (!message || message->batch.empty()) {
      dispatch(std::move(message), BatchId::none);
      return {};
    }
    const BatchId batch = batches_.open(message->batch.size());
    for (Json& member : message->batch)
      dispatch(read_batch_member(std::move(member), *agreed_), batch);
    return {};
  }

  // Each message is delivered exactly once, here or when its call ends.
  void dispatch(std::expected<Message, Json> message, BatchId batch) {
    if (!message) {
      deliver({batch, std::move(message.error())});
    } else if (message->id.is_null()) {
      const Json* id = message->params.find("requestId");
      if (message->method == "notifications/cancelled" && id != nullptr) calls_.cancel(*id);
      deliver({batch});
    } else if (calls_.has(message->id)) {
      deliver({batch, error_response(message->id, ErrorCode::invalid_request,
                                     "a call with this id is still in progress")});
    } else if (message->method == "tools/call") {
      start_call(std::move(*message), batch);
    } else {
      if (const Version* agreed = version_agreed_by(*message)) agreed_ = agreed;
      deliver({batch, answer_at_once(*message)});
    }
  }

  Json::Object call_own_gateway(Json params, const std::stop_token& stop, const Notify& notify) {
    auto progress = Progress::wanted_by(params);
    Asking asking{traceparent_in(params)};
    const std::function<bool()> is_abandoned = [&] { return stop.stop_requested(); };
    const OutputListener listener = progress ? progress->listener(notify, is_abandoned) : nullptr;
    return run_tool({*gateway_, *caller_, is_abandoned, listener, std::move(asking)},
                    *read_tool_call(std::move(params)));
  }

  void start_call(Message request, BatchId batch) {
    Json params = std::exchange(request.params, {});
    auto call = read_tool_call(params);
    if (!call) {
      deliver({batch, error_response(request.id, ErrorCode::invalid_params, call.error().message)});
      return;
    }
    const auto started = calls_.start(
        request.id, batch, call->may_wait(),
        [this, request, params = std::move(params)](const std::stop_token& stop,
                                                    const Notify& notify) mutable {
          return response(request,
                          backend_.remote != nullptr
                              ? forward_tool_call(*backend_.remote, std::move(params), stop, notify)
                              : call_own_gateway(std::move(params), stop, notify));
        });
    if (!started)
      deliver(
          {batch, response(request, tool_result(refusal(Outcome::busy, started.error().message)))});
  }

  Backend backend_;
  std::unique_ptr<Gateway> gateway_;
  CallerPointer caller_;
  Size longest_;
  LineSplitter lines_;
  Outbox outbox_{STDOUT_FILENO};
  const Version* agreed_ = &newest_with_handshake;
  Batches batches_;
  Calls calls_;
  bool input_has_ended_ = false;
  bool was_probed_ = false;
};

Result<> serve_with(Backend backend, Size largest_proposal, int stop) {
  Fd wakeup(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wakeup) return fail_errno("cannot make an eventfd");
  Server server(std::move(backend), largest_proposal, std::move(wakeup));
  Result<> served = server.run(stop);
  server.finish();
  return served;
}

}  // namespace

Result<> serve(const GatewayConfig& config, const std::string& caller_name, int stop) {
  return serve_with({config.path, caller_name}, config.largest_proposal, stop);
}

// The remote gateway has its own limit, and this is the most that it can be.
Result<> serve_for(const HttpClient& gateway, int stop) {
  return serve_with({.remote = &gateway}, mebibytes(256), stop);
}

}  // namespace policyc::gateway::mcp
