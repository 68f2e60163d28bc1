// What a job has used so far.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/base/units.h"

namespace policyc::sandbox {

// A limit that is not the policy's, but that of a cgroup in which the runtime was started.
struct OuterLimit {
  std::string cgroup{};  // empty if it is the host's own, or that of a cgroup that cannot be seen
  std::uint64_t allowed = 0;
};

struct ResourceUsage {
  Duration cpu_time{};
  Size peak_memory;
  bool out_of_memory = false;
  std::uint64_t peak_processes = 0;
  bool out_of_processes = false;
  // Set if that, and not the policy's, is the limit that was met.
  std::optional<OuterLimit> outer_memory{};
  std::optional<OuterLimit> outer_processes{};
};

// Says which limit from outside the policy was met, if one was.
std::optional<std::string> outer_limit_met(const ResourceUsage& usage);

}  // namespace policyc::sandbox
