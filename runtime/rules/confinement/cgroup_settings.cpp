#include "runtime/rules/confinement/cgroup_settings.h"

#include <algorithm>

namespace policyc {
namespace {

constexpr std::uint64_t most_pids = 4'194'304;  // the kernel's PID_MAX_LIMIT

}  // namespace

std::vector<CgroupSetting> cgroup_settings(const Limits& limits, CgroupVersion version) {
  const std::string memory = std::to_string(limits.memory.bytes);
  const std::string processes =
      std::to_string(std::min(limits.processes + threads_of_init, most_pids));
  // The kernel takes no quota under a millisecond, so a tiny share needs a longer period.
  const std::uint64_t period = limits.cpu_millicores < 10 ? 1'000'000 : 100'000;
  const std::uint64_t quota = limits.cpu_millicores * (period / 1000);
  if (version == CgroupVersion::v2) {
    return {{"memory", "memory.max", memory},
            {"memory", "memory.swap.max", "0"},
            {"pids", "pids.max", processes},
            {"cpu", "cpu.max", fmt::format("{} {}", quota, period)}};
  }
  return {{"memory", "memory.limit_in_bytes", memory},
          {"memory", "memory.memsw.limit_in_bytes", memory},
          {"memory", "memory.kmem.tcp.limit_in_bytes", memory},
          {"memory", "memory.swappiness", "0"},
          {"memory", "memory.oom_control", "0"},
          {"pids", "pids.max", processes},
          {"cpu", "cpu.cfs_period_us", std::to_string(period)},
          {"cpu", "cpu.cfs_quota_us", std::to_string(quota)}};
}

}  // namespace policyc
