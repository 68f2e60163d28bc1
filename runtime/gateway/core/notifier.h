// Tells reviewers that a job waits, by the configured command and webhook. It works on a thread of
// its own, so a slow receiver holds up no job.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "runtime/gateway/core/offer.h"
#include "runtime/gateway/core/thread_pool.h"

namespace policyc::gateway {

class Notifier {
 public:
  explicit Notifier(const LiveOffers& offers) : offers_(offers) {}

  void start() { thread_.start(1); }
  // What has not been sent is dropped.
  void close();
  void announce(const JobRecord& record);

 private:
  void send_with_retries(std::string_view way, const std::string& id,
                         const std::function<Result<>()>& send);

  const LiveOffers& offers_;
  std::atomic<std::size_t> unsent_ = 0;
  std::mutex mutex_;
  std::condition_variable closed_;
  bool is_closed_ = false;
  ThreadPool thread_;
};

}  // namespace policyc::gateway
