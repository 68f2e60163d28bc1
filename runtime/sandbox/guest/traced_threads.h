// Lets traced threads go on as if nobody traced them.
//
// The kernel drops a signal that a process ignores, unless the process is traced. So a child's end
// cuts its parent's blocking `write` short, in a program that has no handler and expects no such
// thing: Python's unbuffered `print` loses the rest. The tracer therefore has the thread write the
// rest with those signals blocked, and then gives it the sum as the call's result.
#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <map>

namespace policyc::sandbox {

// Follows every descendant, and reports the stops that `TracedThreads` needs.
inline constexpr long trace_options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                                      PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                                      PTRACE_O_TRACESYSGOOD;

inline int trace_event_of(int status) { return status >> 16; }

// A thread may be killed at any moment, and then a request about it fails harmlessly.
class TracedThreads {
 public:
  // For a thread that `waitpid` found stopped with `status`.
  void resume(pid_t thread, int status);
  // Its present call is the tracer's doing, and not the job's.
  [[nodiscard]] bool is_finishing_write(pid_t thread) const { return writes_.contains(thread); }
  void forget(pid_t thread) { writes_.erase(thread); }

 private:
  struct CutWrite {
    user_regs_struct registers{};  // as the short write left them
    std::uint64_t blocked_signals = 0;
    bool has_entered = false;  // the call for the rest
  };

  bool start_rest_of_write(pid_t thread, int signal);
  void end_write(pid_t thread, bool has_returned);

  std::map<pid_t, CutWrite> writes_;
};

}  // namespace policyc::sandbox
