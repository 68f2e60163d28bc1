// trash/ in the state folder, and the thread that empties it, so that nobody waits for a deletion.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>

#include "runtime/gateway/core/config.h"

namespace policyc::gateway {

class Trash {
 public:
  explicit Trash(const GatewayConfig& config) : folder_(config.state + "/trash") {}

  // The path is gone on return. A missing one is fine. Any thread may call it.
  void discard(const std::string& path);
  // A thread's whole work. It begins with what a crash left, and returns once the trash is closed
  // and empty.
  void keep_empty();
  void close();

 private:
  std::string folder_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_content_ = true;
  bool is_closed_ = false;
};

}  // namespace policyc::gateway
