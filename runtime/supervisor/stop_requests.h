// Signals to the runtime, held back until it can stop the job in order.
#pragma once

#include <csignal>
#include <optional>
#include <string>

#include "runtime/base/file.h"

namespace policyc::supervisor {

// What `policyrun stop` sends.
inline constexpr int stop_signal = SIGUSR1;
inline constexpr int stop_and_preserve_signal = SIGUSR2;

class StopRequests {
 public:
  StopRequests();

  // Before this there is nothing to clean up, and after `release` nothing is left to, so a signal
  // may then simply end a runtime that is blocked on some pipe.
  Result<> defer_signals();
  void release();

  [[nodiscard]] int descriptor() const { return signals_.get(); }
  // Why to stop, once anybody has asked.
  const std::optional<std::string>& check();
  [[nodiscard]] bool wants_scratch_preserved() const { return preserve_; }

 private:
  Fd signals_;
  std::optional<std::string> cause_;
  bool preserve_ = false;
};

}  // namespace policyc::supervisor
