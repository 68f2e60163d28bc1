// What the set-up and the launcher agree on, behind a boundary that has a kernel of its own. The
// launcher runs twice for each job:
//
//   policyc-launcher around NAME                process 1 of the namespaces that hold that kernel
//   policyc-launcher inside SOURCE PATH…        process 1 inside gVisor
//
// Each pair of further arguments is that kernel's own /proc, /dev/pts or device, and its path in
// the job. In a virtual machine, the second is a child of policyc-agent.
#pragma once

#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

inline constexpr const char* around_kernel = "around";
inline constexpr const char* inside_gvisor = "inside";

// Both that kernel and the launcher find the job's tree here.
inline constexpr const char* job_tree = "/job";

// A path of that tree from which on other rights hold than above it.
struct RestrictedPlace {
  std::string path;
  bool writable = false;
  bool executable = false;
};

// What the outer launcher finds open when it starts.
inline constexpr int inner_channel_descriptor = first_boundary_descriptor;
inline constexpr int kernel_log_descriptor = first_boundary_descriptor + 1;
inline constexpr int kernel_process_descriptor = first_boundary_descriptor + 2;

}  // namespace policyc::sandbox
