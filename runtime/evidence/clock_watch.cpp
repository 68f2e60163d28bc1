#include "runtime/evidence/clock_watch.h"

#include <sys/sysinfo.h>

#include <optional>
#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::evidence {
namespace {

constexpr Duration least_jump = seconds(3600);

std::string boot_id() {
  return std::string(trim(read_file("/proc/sys/kernel/random/boot_id", {64}).value_or("")));
}

Timestamp boot_time() {
  struct sysinfo system{};
  sysinfo(&system);
  return {current_time().unix_milliseconds - seconds(system.uptime).milliseconds};
}

std::optional<Timestamp> noted_boot_time(const std::string& home, const std::string& boot) {
  const std::string text = read_file(clock_note_path(home), kibibytes(1)).value_or("");
  const auto fields = split(trim(text), ' ');
  if (fields.size() != 2 || fields[0] != boot) return std::nullopt;
  const auto time = parse_timestamp(fields[1]);
  return time ? std::optional(*time) : std::nullopt;
}

}  // namespace

std::string clock_note_path(const std::string& home) { return home + "/evidence/clock"; }

void note_clock(const std::string& home) {
  const std::string boot = boot_id();
  if (boot.empty() || noted_boot_time(home, boot)) return;
  std::ignore = replace_file(clock_note_path(home),
                             fmt::format("{} {}\n", boot, to_string(boot_time())), 0600);
}

Duration clock_lead(const std::string& home) {
  const auto noted = noted_boot_time(home, boot_id());
  if (!noted) return {};
  const Duration lead{boot_time().unix_milliseconds - noted->unix_milliseconds};
  return lead < least_jump ? Duration{} : lead;
}

}  // namespace policyc::evidence
