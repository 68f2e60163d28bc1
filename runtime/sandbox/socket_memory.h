// The bytes that wait in a sandbox's sockets and that no cgroup is charged for. The kernel charges
// nobody for a connection that has not been accepted yet, or for unread netlink replies.
#pragma once

#include <sys/types.h>

#include "runtime/base/units.h"

namespace policyc::sandbox {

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
  std::int64_t next_reading_ = 0;
};

}  // namespace policyc::sandbox
