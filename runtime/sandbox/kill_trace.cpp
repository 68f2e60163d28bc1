#include "runtime/sandbox/kill_trace.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "runtime/sandbox/traced_threads.h"

namespace policyc::sandbox {

#ifdef __x86_64__

bool start_kill_trace(pid_t first) {
  // It still shares init's memory, which nobody may trace. No code of the job exists yet.
  prctl(PR_SET_DUMPABLE, 1);
  const bool is_traced = ptrace(PTRACE_SEIZE, first, 0L, trace_options | PTRACE_O_TRACEEXIT) == 0;
  if (prctl(PR_SET_DUMPABLE, 0) != 0) broken_invariant("init cannot be protected again");
  return is_traced;
}

std::optional<SyscallData> last_call_of(pid_t thread, int status) {
  unsigned long end = 0;
  if (trace_event_of(status) != PTRACE_EVENT_EXIT ||
      ptrace(PTRACE_GETEVENTMSG, thread, 0L, &end) != 0 || !WIFSIGNALED(end) ||
      WTERMSIG(end) != SIGSYS) {
    return std::nullopt;
  }
  __ptrace_syscall_info entry{};
  user_regs_struct it{};
  if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof entry, &entry) < 0 ||
      ptrace(PTRACE_GETREGS, thread, 0L, &it) != 0) {
    return std::nullopt;
  }
  return SyscallData{entry.arch,
                     static_cast<SyscallNumber>(it.orig_rax),
                     {it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9}};
}

#else

// On aarch64 a call's result replaces its first argument, so a cut write could not be finished.
bool start_kill_trace(pid_t) { return false; }
std::optional<SyscallData> last_call_of(pid_t, int) { return std::nullopt; }

#endif

}  // namespace policyc::sandbox
