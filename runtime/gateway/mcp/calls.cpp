#include "runtime/gateway/mcp/calls.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <system_error>

namespace policyc::mcp {

Result<> Calls::start(const Json& id, std::function<Json(const std::stop_token&)> respond) {
  constexpr std::size_t most_calls = 64;
  if (calls_.size() >= most_calls)
    return fail("{} calls are in progress; try again when one has returned", most_calls);
  Call& call = calls_.emplace_back();
  call.id = id;
  try {
    call.thread =
        std::jthread([this, &call, respond = std::move(respond)](const std::stop_token& cancelled) {
          call.response = respond(cancelled);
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
  if (call == calls_.end()) return;
  call->id = Json();
  call->thread.request_stop();
}

void Calls::hurry() {
  for (Call& call : calls_) call.thread.request_stop();
}

bool Calls::has(const Json& id) const {
  return std::ranges::find(calls_, id, &Call::id) != calls_.end();
}

Json::Array Calls::take_responses() {
  eventfd_t count = 0;
  eventfd_read(wakeup_.get(), &count);
  Json::Array responses;
  calls_.remove_if([&](Call& call) {
    if (!call.is_done) return false;
    if (!call.id.is_null()) responses.push_back(std::move(call.response));
    return true;
  });
  return responses;
}

}  // namespace policyc::mcp
