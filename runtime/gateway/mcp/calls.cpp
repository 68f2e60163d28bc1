#include "runtime/gateway/mcp/calls.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <system_error>
#include <utility>

namespace policyc::gateway::mcp {

constexpr std::ptrdiff_t most_calls = 64;

// A cancelled wait has its thread for one more step.
void Calls::bound_cancelled() {
  const auto is_leaving = [](const Call& call) {
    return call.may_wait && call.id.is_null() && !call.is_done;
  };
  if (std::ranges::count_if(calls_, is_leaving) < 2 * most_calls) return;
  const auto oldest = std::ranges::find_if(calls_, is_leaving);
  if (oldest != calls_.end()) oldest->thread.join();
}

Result<> Calls::start(const Json& id, BatchId batch, bool may_wait, Respond respond) {
  const auto is_rival = [&](const Call& other) {
    return other.may_wait == may_wait && !(may_wait && other.id.is_null());
  };
  if (std::ranges::count_if(calls_, is_rival) >= most_calls) {
    return fail("{} calls are {}; try again when one has returned", most_calls,
                may_wait ? "waiting for jobs" : "in progress");
  }
  bound_cancelled();
  Call& call = calls_.emplace_back();
  call.id = id;
  call.may_wait = may_wait;
  call.answer.batch = batch;
  try {
    call.thread =
        std::jthread([this, &call, respond = std::move(respond)](const std::stop_token& cancelled) {
          call.answer.response = respond(cancelled, [&](Json notification) {
            const std::scoped_lock lock(call.mutex);
            call.notification = std::move(notification);
            eventfd_write(wakeup_.get(), 1);
          });
          call.is_done = true;
          eventfd_write(wakeup_.get(), 1);
        });
  } catch (const std::system_error& error) {
    calls_.pop_back();
    return fail("cannot start a thread: {}", error.what());
  }
  return {};
}

void Calls::cancel(const Json& id) {
  const auto call = std::ranges::find(calls_, id, &Call::id);
  if (id.is_null() || call == calls_.end()) return;
  call->id = Json();
  call->thread.request_stop();
}

void Calls::hurry() {
  for (Call& call : calls_) call.thread.request_stop();
}

bool Calls::has(const Json& id) const {
  return std::ranges::find(calls_, id, &Call::id) != calls_.end();
}

std::vector<Json> Calls::take_notifications() {
  std::vector<Json> notifications;
  for (Call& call : calls_) {
    const std::scoped_lock lock(call.mutex);
    Json notification = std::exchange(call.notification, {});
    if (!notification.is_null() && !call.id.is_null())
      notifications.push_back(std::move(notification));
  }
  return notifications;
}

std::vector<Answer> Calls::take_answers() {
  eventfd_t count = 0;
  eventfd_read(wakeup_.get(), &count);
  std::vector<Answer> answers;
  calls_.remove_if([&](Call& call) {
    if (!call.is_done) return false;
    if (call.id.is_null()) call.answer.response = Json();
    answers.push_back(std::move(call.answer));
    return true;
  });
  return answers;
}

}  // namespace policyc::gateway::mcp
