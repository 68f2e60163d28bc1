// What the launcher inside gVisor is to do. It is handed over as files in gVisor's root, which is
// outside the job's.
#pragma once

#include <string>
#include <vector>

#include "runtime/rules/syscalls/bpf.h"

namespace policyc::sandbox {

// Both runsc and the launcher find the job's tree here.
inline constexpr const char* job_tree = "/job";

struct LaunchTask {
  std::string program;
  std::string workdir;
  std::uint64_t processes = 0;
  std::uint64_t open_files = 0;
  std::vector<std::string> command{};
  std::vector<std::string> environment{};
  std::vector<std::string> own_mounts{};  // pairs: gVisor's /proc or device, and the job's path
  BpfProgram filter{};
};

Result<> write_launch_task(int folder, const LaunchTask& task);
// From the root folder.
Result<LaunchTask> read_launch_task();

}  // namespace policyc::sandbox
