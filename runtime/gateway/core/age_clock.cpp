#include "runtime/gateway/core/age_clock.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <tuple>

#include "runtime/base/json_fields.h"
#include "runtime/gateway/core/overwrite.h"
#include "runtime/base/file.h"

namespace policyc::gateway {

struct AgeReading {
  std::uint32_t seconds = 0;
  std::uint32_t uptime = 0;
};

void describe(auto& field, AgeReading& reading) {
  field("seconds", reading.seconds);
  field("uptime_seconds", reading.uptime);
}

namespace {

std::uint32_t uptime() {
  struct sysinfo system{};
  sysinfo(&system);
  return static_cast<std::uint32_t>(system.uptime);
}

}  // namespace

// A lower uptime means a new boot, all of which has passed since. With a higher one, at least the
// difference has, whichever boot it is.
AgeClock::AgeClock(const GatewayConfig& config) : path_(config.state + "/clock") {
  const std::int64_t up = uptime();
  const auto saved = decode_text<AgeReading>(read_file(path_, kibibytes(1)).value_or(""));
  seconds_at_boot_ = -up;
  if (saved)
    seconds_at_boot_ = std::int64_t{saved->seconds} - (up < saved->uptime ? 0 : saved->uptime);
}

Duration AgeClock::now() const { return seconds(seconds_at_boot_ + uptime()); }

void AgeClock::advance_to(Duration reading) {
  seconds_at_boot_ = std::max(seconds_at_boot_, (reading.milliseconds / 1000) - uptime());
}

void AgeClock::save() const {
  const std::uint32_t up = uptime();
  const AgeReading reading{static_cast<std::uint32_t>(seconds_at_boot_ + up), up};
  std::ignore = overwrite_file(path_, canonical_json(encode(reading)) + "\n");
}

}  // namespace policyc::gateway
