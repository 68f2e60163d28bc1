#include "runtime/client/session_client.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <tuple>

#include "runtime/base/parts.h"
#include "runtime/base/process.h"

namespace policyc::client {
namespace {

using steps::CallKind;

Failure session_has_ended() {
  return Failure(Error{"the session has ended", EPIPE, ErrorKind::conflict});
}

}  // namespace

Result<std::pair<Fd, Fd>> make_session_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("cannot make a socket");
  return std::pair{Fd(ends[0]), Fd(ends[1])};
}

Result<std::uint32_t> SessionClient::send(CallKind kind, std::string_view bytes) {
  if (bytes.size() > steps::call_size_limit.bytes)
    return of_kind(ErrorKind::too_large,
                   fail("a signed step is at most {}", to_string(steps::call_size_limit)));
  const std::scoped_lock lock(sending_);
  steps::queue(link_, kind, ++last_call_, bytes);
  if (!link_.flush(Blocking::yes)) return session_has_ended();
  return last_call_;
}

Result<> SessionClient::read_frames(std::unique_lock<std::mutex>& lock, Instant deadline) {
  lock.unlock();
  const bool can_read =
      deadline == Instant::max() || wait_readable(link_.descriptor(), time_until(deadline));
  const Result<> received = can_read ? link_.receive(Blocking::yes) : Result<>();
  lock.lock();
  TRY(received);
  while (auto frame = TRY(link_.next())) {
    if (static_cast<CallKind>(frame->kind) != CallKind::opened) {
      replies_.emplace(frame->number, std::move(*frame));
      continue;
    }
    const auto parts = split_parts(frame->bytes).value_or(std::vector<std::string>(2));
    request_ = TRY(parse_digest(parts.at(1)));
    identity_ = parts.at(0);
  }
  return {};
}

Result<bool> SessionClient::await(std::unique_lock<std::mutex>& lock, Instant deadline,
                                  const std::function<bool()>& has_come) {
  for (bool is_first = true; !has_come(); is_first = false) {
    if (has_ended_) return session_has_ended();
    if (!is_first && monotonic_time() >= deadline) return false;
    if (std::exchange(is_being_read_, true)) {
      changed_.wait_for(lock, std::min<Duration>(time_until(deadline), seconds(60)));
      continue;
    }
    has_ended_ = !read_frames(lock, deadline);
    is_being_read_ = false;
    changed_.notify_all();
  }
  return true;
}

Result<bool> SessionClient::await_open(Instant deadline) {
  std::unique_lock lock(mutex_);
  return await(lock, deadline, [&] { return !identity_.empty(); });
}

Result<std::string> SessionClient::reply_to(std::uint32_t call) {
  std::unique_lock lock(mutex_);
  TRY(await(lock, Instant::max(), [&] { return replies_.contains(call); }));
  Frame frame = std::move(replies_.extract(replies_.lower_bound(call)).mapped());
  if (static_cast<CallKind>(frame.kind) == CallKind::refusal)
    return Failure(steps::decode_refusal(frame.bytes));
  return std::move(frame.bytes);
}

Result<steps::StepAnswer> SessionClient::step(StepAction action, steps::Patience patience) {
  TRY(await_open(Instant::max()));
  std::unique_lock lock(signing_);
  Envelope envelope{
      std::string(step_payload_type),
      encode_step({identity_, taken_ + 1, last_step_.value_or(request_), std::move(action)})};
  envelope.sign(key_);
  const std::uint32_t call =
      TRY(send(CallKind::step, steps::encode_call(patience, encode_envelope(envelope))));
  TRY(reply_to(call));
  ++taken_;
  last_step_ = digest_of(envelope.payload);
  lock.unlock();
  return steps::decode_answer(TRY(reply_to(call)));
}

Result<steps::StepAnswer> SessionClient::wait(std::uint64_t number, steps::Patience patience) {
  return steps::decode_answer(TRY(
      reply_to(TRY(send(CallKind::wait, steps::encode_call(patience, std::to_string(number)))))));
}

Result<Envelope> SessionClient::export_to(const std::string& folder) {
  return parse_envelope(TRY(reply_to(TRY(send(CallKind::export_outputs, folder)))));
}

void SessionClient::close(int status) {
  std::ignore = send(CallKind::close, std::to_string(status));
}

}  // namespace policyc::client
