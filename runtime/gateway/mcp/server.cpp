#include "runtime/gateway/mcp/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/gateway/mcp/calls.h"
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

class Server {
 public:
  Server(const GatewayConfig& config, std::string caller_name, Fd wakeup)
      : config_path_(config.path),
        caller_name_(std::move(caller_name)),
        longest_{config.largest_proposal.bytes + envelope_allowance.bytes},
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
    if (gateway_) return {};
    gateway_ = TRY(Gateway::open(config_path_));
    caller_ = gateway_->caller_named(caller_name_);
    if (caller_ == nullptr) return fail("{} has no caller `{}`", config_path_, caller_name_);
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

  void start_call(Message request, BatchId batch) {
    auto progress = Progress::wanted_by(request.params);
    auto call = read_tool_call(std::exchange(request.params, {}));
    if (!call) {
      deliver({batch, error_response(request.id, ErrorCode::invalid_params, call.error().message)});
      return;
    }
    const bool may_wait = call->may_wait();
    const auto started =
        calls_.start(request.id, batch, may_wait,
                     [this, request, progress, call = std::move(*call)](
                         const std::stop_token& stop, const Notify& notify) mutable {
                       const OutputListener listener = [&](const Printed& printed) {
                         if (auto notification = progress->hear(printed))
                           notify(std::move(*notification));
                         return !stop.stop_requested();
                       };
                       return response(request, run_tool(*gateway_, *caller_, std::move(call), stop,
                                                         progress ? listener : OutputListener()));
                     });
    if (!started)
      deliver(
          {batch, response(request, tool_result(refusal(Outcome::busy, started.error().message)))});
  }

  std::string config_path_;
  std::string caller_name_;
  std::unique_ptr<Gateway> gateway_;
  const Caller* caller_ = nullptr;
  Size longest_;
  LineSplitter lines_;
  Outbox outbox_{STDOUT_FILENO};
  const Version* agreed_ = &newest_with_handshake;
  Batches batches_;
  Calls calls_;
  bool input_has_ended_ = false;
  bool was_probed_ = false;
};

}  // namespace

Result<> serve(const GatewayConfig& config, const std::string& caller_name, int stop) {
  Fd wakeup(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wakeup) return fail_errno("cannot make an eventfd");
  Server server(config, caller_name, std::move(wakeup));
  Result<> served = server.run(stop);
  server.finish();
  return served;
}

}  // namespace policyc::gateway::mcp
