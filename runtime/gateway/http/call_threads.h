// A call may block, so it runs on a thread of its own while its connection's task waits. Starting
// a thread takes a tenth of a quick call's time, so a few idle ones are kept.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/net/event_loop.h"

namespace policyc::gateway {

// From a call's thread: has the connection's task do `errand`, and waits until it has.
using RunOnTask = std::function<void(const std::function<void()>& errand)>;
using CallWork = std::function<void(const RunOnTask&)>;

class CallThread {
 public:
  explicit CallThread(Fd event) : event_(std::move(event)), thread_([this] { serve(); }) {}
  CallThread(const CallThread&) = delete;
  CallThread& operator=(const CallThread&) = delete;
  ~CallThread();

  void run(const CallWork& work);

 private:
  void serve();

  net::Watched event_;  // an eventfd, for the task: there is an errand, or the work is done
  std::mutex mutex_;
  std::condition_variable changed_;
  const CallWork* work_ = nullptr;
  const std::function<void()>* errand_ = nullptr;
  bool is_closed_ = false;
  std::jthread thread_;
};

// Only tasks may use it.
class CallThreads {
 public:
  // Fails if no thread can be started.
  Result<> run(const CallWork& work);

 private:
  std::vector<std::unique_ptr<CallThread>> idle_;
};

}  // namespace policyc::gateway
