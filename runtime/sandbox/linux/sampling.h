// What a job uses that no cgroup tells, read from /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "runtime/base/units.h"

namespace policyc::sandbox {

// The bytes that wait in a sandbox's sockets and that no cgroup is charged for. The kernel charges
// nobody for a connection that has not been accepted yet, or for unread netlink replies.
class SocketGauge {
 public:
  // `process` is in the sandbox's network. Without a memory cgroup, every socket is uncharged.
  SocketGauge(pid_t process, bool has_cgroup) : process_(process), has_cgroup_(has_cgroup) {}

  // The kernel's tables are slow to list, so this may repeat its last answer.
  Size sample();

 private:
  pid_t process_;
  bool has_cgroup_;
  Size last_;
  Instant next_reading_;
};

struct ProcessSample {
  Duration cpu_time{};
  Size resident;
  std::uint64_t threads = 0;
};

// A job's use as its own /proc shows it: the substitute for cgroups on a degraded host.
ProcessSample sample_processes(int proc_folder);

}  // namespace policyc::sandbox
