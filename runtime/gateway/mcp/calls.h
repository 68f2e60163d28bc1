// The tool calls in progress, each on a thread of its own. Only one thread may use this class.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <stop_token>
#include <thread>

#include "runtime/format/json.h"
#include "runtime/support/file.h"

namespace policyc::mcp {

class Calls {
 public:
  // `wakeup` is an eventfd.
  explicit Calls(Fd wakeup) : wakeup_(std::move(wakeup)) {}

  // Fails if too many are in progress.
  Result<> start(const Json& id, std::function<Json(const std::stop_token&)> respond);
  // Its response is dropped.
  void cancel(const Json& id);
  // Ends every wait, and keeps the responses.
  void hurry();
  [[nodiscard]] bool has(const Json& id) const;
  [[nodiscard]] bool empty() const { return calls_.empty(); }

  // Readable when there may be responses to take.
  [[nodiscard]] int descriptor() const { return wakeup_.get(); }
  Json::Array take_responses();

 private:
  struct Call {
    Json id;  // null once cancelled
    Json response;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  Fd wakeup_;
  std::list<Call> calls_;
};

}  // namespace policyc::mcp
