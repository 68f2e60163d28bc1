// Progress notifications for one call. Each carries the end of what was printed since the last.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/gateway/core/live_output.h"

namespace policyc::gateway::mcp {

class Progress {
 public:
  // Nothing unless the request's `params` have a `_meta.progressToken`.
  static std::optional<Progress> wanted_by(const Json& params);

  // Gives a notification if one is due.
  std::optional<Json> hear(const Printed& printed);
  // One that sends those. This and both arguments must outlive it.
  OutputListener listener(const std::function<void(Json)>& notify,
                          const std::function<bool()>& is_abandoned);

 private:
  explicit Progress(Json token) : token_(std::move(token)) {}

  Json token_;
  std::uint64_t sent_ = 0;
  Instant last_sent_ = monotonic_time();
  std::string unsent_;
};

}  // namespace policyc::gateway::mcp
