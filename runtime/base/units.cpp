#include "runtime/base/units.h"

#include <array>
#include <ctime>

#include "runtime/base/text.h"

namespace policyc {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

// Largest first.
constexpr std::array<Unit, 7> size_units{{{"GiB", 1ULL << 30},
                                          {"GB", 1'000'000'000},
                                          {"MiB", 1ULL << 20},
                                          {"MB", 1'000'000},
                                          {"KiB", 1ULL << 10},
                                          {"kB", 1000},
                                          {"B", 1}}};
constexpr std::array<Unit, 4> duration_units{
    {{"h", 3'600'000}, {"min", 60'000}, {"s", 1000}, {"ms", 1}}};

template <std::size_t Count>
std::string in_largest_unit(std::uint64_t value, const std::array<Unit, Count>& units) {
  for (const Unit& unit : units) {
    if (value >= unit.factor && value % unit.factor == 0) {
      return fmt::format("{}{}", value / unit.factor, unit.name);
    }
  }
  return fmt::format("0{}", units.back().name);
}

std::int64_t milliseconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

std::string to_string(Size size) { return in_largest_unit(size.bytes, size_units); }

std::string to_string(Duration duration) {
  if (duration.milliseconds < 0) return fmt::format("{}ms", duration.milliseconds);
  return in_largest_unit(static_cast<std::uint64_t>(duration.milliseconds), duration_units);
}

std::string to_string(CountRange range) {
  if (range.least == range.most) return std::to_string(range.least);
  return fmt::format("{}..{}", range.least, range.most);
}

std::string to_string(Timestamp time) {
  const std::time_t whole_seconds = time.unix_milliseconds / 1000;
  std::tm parts{};
  gmtime_r(&whole_seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     time.unix_milliseconds % 1000);
}

Result<Duration> parse_duration(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = parse_unsigned(text.substr(0, digits));
  for (const Unit& unit : duration_units) {
    if (count && trim(text.substr(digits)) == unit.name &&
        *count <= largest_quantity / unit.factor) {
      return Duration{static_cast<std::int64_t>(*count * unit.factor)};
    }
  }
  return fail("`{}` is not a duration; write one like 500ms, 30s, 5min or 2h", shortened(text, 40));
}

Result<Duration> parse_age(std::string_view text) {
  const auto days =
      text.ends_with('d') ? parse_unsigned(text.substr(0, text.size() - 1)) : std::nullopt;
  if (days && *days < 1'000'000) return seconds(static_cast<std::int64_t>(*days) * 86'400);
  return parse_duration(text);
}

Result<Timestamp> parse_timestamp(std::string_view text) {
  if (text.size() == std::string_view("2026-01-02T03:04:05.678Z").size()) {
    const auto field = [text](std::size_t offset, std::size_t length) {
      return static_cast<int>(parse_unsigned(text.substr(offset, length)).value_or(0));
    };
    std::tm parts{.tm_sec = field(17, 2),
                  .tm_min = field(14, 2),
                  .tm_hour = field(11, 2),
                  .tm_mday = field(8, 2),
                  .tm_mon = field(5, 2) - 1,
                  .tm_year = field(0, 4) - 1900};
    const Timestamp time{timegm(&parts) * 1000 + field(20, 3)};
    // Writing it back catches stray characters and days that do not exist.
    if (time.unix_milliseconds >= 0 && to_string(time) == text) return time;
  }
  return fail("`{}` is not a time like 2026-01-02T03:04:05.678Z", shortened(text, 40));
}

Timestamp current_time() { return {milliseconds_on(CLOCK_REALTIME)}; }
Duration monotonic_time() { return {milliseconds_on(CLOCK_MONOTONIC)}; }

}  // namespace policyc
