// gVisor has no seccomp notification, and its own `kill` action ends one thread. So every call that
// the filter refuses stops for the launcher, which traces the whole job and asks the supervisor.
// A refused call is never let through: without a tracer it fails with ENOSYS. A virtual machine
// uses the same way, which needs no descriptor to reach the host.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <set>

#include "runtime/sandbox/guest/protocol.h"
#include "runtime/sandbox/guest/traced_threads.h"

namespace policyc::sandbox {

// The policy's filter, with each refusal turned into a stop.
BpfProgram stopping_at_refusals(BpfProgram filter);
// Stops at the allowed calls that the tracer must see.
BpfProgram tracer_filter();

class Tracer {
 public:
  Tracer(const GuestTask& task, const GuestChannel& outside, Fd supervisor, pid_t first)
      : task_(task),
        outside_(outside),
        supervisor_(std::move(supervisor)),
        first_(first),
        live_{first} {}

  Result<> attach() const;
  // False if the first process failed before its program started.
  Result<bool> wait_for_exec() const;
  // Returns when the last process has ended. `proc` is gVisor's /proc.
  Result<> follow(int proc);

 private:
  Result<> ended(pid_t thread, int status);
  Result<> resume(pid_t thread, int status);
  Result<> judge_call(pid_t thread);
  Result<int> ask_supervisor(const SyscallData& call) const;
  Result<int> adjust_allowed_call(pid_t thread, user_regs_struct& registers);
  [[nodiscard]] bool has_too_many_terminals() const;
  [[nodiscard]] bool is_terminal(pid_t thread, std::uint32_t descriptor) const;
  Result<> note_peak(std::size_t count);

  const GuestTask& task_;
  const GuestChannel& outside_;
  Fd supervisor_;
  pid_t first_;
  int proc_ = -1;
  std::set<pid_t> live_;
  TracedThreads traced_;
  std::size_t peak_ = 1;
};

}  // namespace policyc::sandbox
