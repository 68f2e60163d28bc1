// Where this process may make cgroups: always beneath the one that it was started in.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/rules/confinement/cgroup_settings.h"

namespace policyc::sandbox {

struct CgroupParents {
  CgroupVersion version = CgroupVersion::v2;
  // For memory, pids, cpu, and cpuacct for CPU time. One that cannot be had is absent.
  std::map<std::string, std::string, std::less<>> by_controller{};
  std::string cause{};  // of any absence
  std::string remedy{};

  // Each folder once: controllers may share a hierarchy.
  [[nodiscard]] std::vector<std::string> distinct() const;
};

// On cgroup v2 the first call may ask systemd for a delegated scope, and may move processes into a
// leaf, because a cgroup that holds processes cannot give controllers to its children.
const CgroupParents& cgroup_parents();

}  // namespace policyc::sandbox
