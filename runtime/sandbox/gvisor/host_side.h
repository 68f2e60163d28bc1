// What `boundary = gvisor` adds on the supervisor's side of a sandbox.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/cgroup.h"
#include "runtime/sandbox/gvisor/installed_runsc.h"

namespace policyc::sandbox {

// For the receipt.
std::vector<std::string> unobserved_under_gvisor();

class GvisorHost {
 public:
  // Fails, with the cause, unless this host has both programs.
  static Result<GvisorHost> find(const std::string& home = "");

  // gVisor's own threads share the cgroup, so the job's are counted inside. No limit may degrade.
  static Result<> create_cgroup(Cgroup& cgroup, Limits limits, Protections& protections);
  // Replaces the cgroup's count of processes with the launcher's.
  void count_processes(ResourceUsage& usage, const Limits& limits) const;

  InstalledRunsc runsc;
  std::string launcher;
  // Shared with init. It is beyond the limit once a process has been refused.
  std::shared_ptr<std::atomic<std::uint64_t>> peak_processes;
};

}  // namespace policyc::sandbox
