// Sizes, durations, times and count ranges.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc {

// Canonical JSON keeps whole numbers exact up to here, so no stored quantity may be larger.
inline constexpr std::uint64_t largest_quantity = (1ULL << 53) - 1;

struct Size {
  std::uint64_t bytes = 0;
  auto operator<=>(const Size&) const = default;
};
constexpr Size kibibytes(std::uint64_t count) { return {count << 10}; }
constexpr Size mebibytes(std::uint64_t count) { return {count << 20}; }

// A Duration with no initialiser holds garbage, so write `Duration wait{};`. One from a file may be
// as long as `largest_quantity`, which overflows in nanoseconds. So do not mix it with a clock's
// own `now()`, or give it to `sleep_for` or `wait_for`, unless it is bounded first.
using Duration = std::chrono::milliseconds;
// A time of day, as it is stored and shown.
using Timestamp = std::chrono::sys_time<Duration>;
// A reading of the clock that never jumps, so deadlines use it.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using std::chrono::seconds;

// Inclusive.
struct CountRange {
  std::uint64_t least = 1;
  std::uint64_t most = 1;
  [[nodiscard]] bool contains(std::uint64_t count) const { return least <= count && count <= most; }
  bool operator==(const CountRange&) const = default;
};

// Exact, and written as a policy would write it: "256MiB", "30s", "1..3".
std::string to_string(Size size);
std::string to_string(Duration duration);
std::string to_string(CountRange range);
// RFC 3339 in UTC: "2026-01-02T03:04:05.678Z".
std::string to_string(Timestamp time);

Result<Duration> parse_duration(std::string_view text);
// A duration, or whole days: "30d".
Result<Duration> parse_age(std::string_view text);
Result<Timestamp> parse_timestamp(std::string_view text);

Timestamp current_time();
Instant monotonic_time();
// Zero once the deadline has passed.
Duration time_until(Instant deadline);

}  // namespace policyc
