#include "runtime/sandbox/events.h"

#include <fmt/format.h>

namespace policyc::sandbox {

std::optional<std::string> outer_limit_met(const ResourceUsage& usage) {
  const auto& outer = usage.outer_memory ? usage.outer_memory : usage.outer_processes;
  if (!outer) return std::nullopt;
  const std::string_view what = usage.outer_memory ? "memory" : "processes";
  if (outer->cgroup.empty())
    return fmt::format("the host or container ran out of {}, below the policy's limit", what);
  return fmt::format(
      "the outer cgroup {} ran out of {} ({}), below the policy's limit", outer->cgroup, what,
      usage.outer_memory ? to_string(Size{outer->allowed}) : std::to_string(outer->allowed));
}

}  // namespace policyc::sandbox
