// Limits as the cgroup files that enforce them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/contracts.h"

namespace policyc {

// The sandbox's own init process shares the job's cgroup.
inline constexpr std::uint64_t threads_of_init = 2;

enum class CgroupVersion : std::uint8_t { v1, v2 };

struct CgroupSetting {
  std::string_view controller;
  std::string_view file;
  std::string value;
};

// In the order in which they must be written.
std::vector<CgroupSetting> cgroup_settings(const Limits& limits, CgroupVersion version);

}  // namespace policyc
