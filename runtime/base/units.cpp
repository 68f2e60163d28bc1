#include "runtime/base/units.h"

#include <algorithm>
#include <array>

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

}  // namespace

std::string to_string(Size size) { return in_largest_unit(size.bytes, size_units); }

std::string to_string(Duration duration) {
  if (duration < Duration::zero()) return fmt::format("{}ms", duration.count());
  return in_largest_unit(static_cast<std::uint64_t>(duration.count()), duration_units);
}

std::string to_string(CountRange range) {
  if (range.least == range.most) return std::to_string(range.least);
  return fmt::format("{}..{}", range.least, range.most);
}

std::string to_string(Timestamp time) {
  // chrono's calendar ends with the year 32767, and a long lifetime can lead beyond that. The
  // calendar repeats every 400 years, so only the time within that period is left to it.
  constexpr std::chrono::years period{400};
  const auto periods = time.time_since_epoch() / period;
  time -= periods * period;
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z",
                     int{date.year()} + (periods * period).count(), unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count(), clock.subseconds().count());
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
  if (days && *days < 1'000'000) return std::chrono::days(*days);
  return parse_duration(text);
}

Result<Timestamp> parse_timestamp(std::string_view text) {
  if (text.size() == std::string_view("2026-01-02T03:04:05.678Z").size()) {
    const auto field = [text](std::size_t offset, std::size_t length) {
      return static_cast<int>(parse_unsigned(text.substr(offset, length)).value_or(0));
    };
    const auto date = std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2);
    const Timestamp time = std::chrono::sys_days(date) + std::chrono::hours(field(11, 2)) +
                           std::chrono::minutes(field(14, 2)) + seconds(field(17, 2)) +
                           Duration(field(20, 3));
    // Writing it back catches stray characters and days that do not exist.
    if (time >= Timestamp() && to_string(time) == text) return time;
  }
  return fail("`{}` is not a time like 2026-01-02T03:04:05.678Z", shortened(text, 40));
}

Timestamp current_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }
Instant monotonic_time() { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }
Duration time_until(Instant deadline) {
  const Instant now = monotonic_time();
  return deadline > now ? deadline - now : Duration::zero();
}

}  // namespace policyc
