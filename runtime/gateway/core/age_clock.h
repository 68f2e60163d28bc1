// A clock by which results age. It counts the machine's uptime, summed over boots in the state
// folder's file `clock`, so setting the date does not move it. Whatever goes wrong with that file,
// it can only run slow.
#pragma once

#include <string>

#include "runtime/gateway/core/config.h"

namespace policyc::gateway {

class AgeClock {
 public:
  explicit AgeClock(const GatewayConfig& config);

  // In whole seconds. Any thread may ask.
  [[nodiscard]] Duration now() const;
  void save() const;
  // It has once shown `reading`, which makes up for a lost file. Only before other threads ask.
  void advance_to(Duration reading);

 private:
  std::string path_;
  std::int64_t seconds_at_boot_ = 0;
};

}  // namespace policyc::gateway
