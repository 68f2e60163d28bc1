// A few fixed threads that work through a queue of tasks.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace policyc::gateway {

// Tasks begin in the order in which they were posted, and none before `start`.
class ThreadPool {
 public:
  ~ThreadPool() { close(); }

  void start(std::size_t threads);
  void post(std::function<void()> task);
  // Returns once the tasks so far have been done.
  void close();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> tasks_;
  bool is_closed_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace policyc::gateway
