// Limits as the cgroup files that enforce them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/contracts.h"

namespace policyc {

enum class CgroupVersion : std::uint8_t { v1, v2 };

struct CgroupSetting {
  std::string_view controller;
  std::string_view file;
  std::string value;
};

// In the order in which they must be written.
std::vector<CgroupSetting> cgroup_settings(const Limits& limits, CgroupVersion version);

}  // namespace policyc
