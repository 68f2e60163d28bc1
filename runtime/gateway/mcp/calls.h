// The tool calls in progress, each on a thread of its own. Only one thread may use this class.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <stop_token>
#include <thread>
#include <vector>

#include <mutex>
#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/gateway/mcp/framing.h"

namespace policyc::gateway::mcp {

struct Answer {
  BatchId batch = BatchId::none;
  Json response{};  // null for a call that was cancelled
};

// From a call's thread. A notification that is still unsent is replaced by the next.
using Notify = std::function<void(Json notification)>;
using Respond = std::function<Json(const std::stop_token&, const Notify&)>;

class Calls {
 public:
  // `wakeup` is an eventfd.
  explicit Calls(Fd wakeup) : wakeup_(std::move(wakeup)) {}

  // Fails if too many are in progress. Those that may wait for a job are counted apart, so that
  // they never keep `cancel_job` out.
  Result<> start(const Json& id, BatchId batch, bool may_wait, Respond respond);
  // Its response is dropped, and if it was waiting, its place is free at once.
  void cancel(const Json& id);
  // Ends every wait, and keeps the responses.
  void hurry();
  [[nodiscard]] bool has(const Json& id) const;
  [[nodiscard]] bool empty() const { return calls_.empty(); }

  // Readable when there may be answers to take.
  [[nodiscard]] int descriptor() const { return wakeup_.get(); }
  std::vector<Answer> take_answers();
  // Of calls that have no answer yet.
  std::vector<Json> take_notifications();

 private:
  struct Call {
    Json id;  // null once cancelled
    bool may_wait = false;
    Answer answer;
    std::atomic<bool> is_done = false;
    std::mutex mutex;
    Json notification;  // guarded by that
    std::jthread thread;
  };

  void bound_cancelled();

  Fd wakeup_;
  std::list<Call> calls_;
};

}  // namespace policyc::gateway::mcp
