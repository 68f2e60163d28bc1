// The job's cgroup in the guest. The agent and the launcher stay outside it.
#pragma once

#include "runtime/base/file.h"
#include "runtime/format/limits.h"
#include "runtime/sandbox/events.h"

namespace policyc::sandbox {

class JobCgroup {
 public:
  static Result<JobCgroup> create();

  [[nodiscard]] Result<> limit(const Limits& limits) const;
  // Moves the caller into it.
  [[nodiscard]] Result<> join() const;
  // It has POLLPRI when a process is killed for memory, until the next `measure`.
  [[nodiscard]] int events() const { return events_.get(); }
  [[nodiscard]] GuestUsage measure();

 private:
  Fd folder_;
  Fd events_;
  Fd peak_;
  Fd parts_;
  std::uint64_t pages_read_again_ = 0;
};

}  // namespace policyc::sandbox
