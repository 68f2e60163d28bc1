#include "runtime/sandbox/process/init/reaper.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <optional>

#include "runtime/sandbox/job_filters.h"

namespace policyc::sandbox {

#ifdef __x86_64__

bool start_kill_trace(pid_t first) {
  // It still shares init's memory, which nobody may trace. No code of the job exists yet.
  prctl(PR_SET_DUMPABLE, 1);
  const bool is_traced = ptrace(PTRACE_SEIZE, first, 0L, trace_options | PTRACE_O_TRACEEXIT) == 0;
  if (prctl(PR_SET_DUMPABLE, 0) != 0) broken_invariant("init cannot be protected again");
  return is_traced;
}

namespace {

// For a thread that `waitpid` found stopped: if it is dying of SIGSYS, the call that it is in. The
// other threads of its process die of that too, in calls of their own.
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

}  // namespace

#else

// On aarch64 a call's result replaces its first argument, so a cut write could not be finished.
bool start_kill_trace(pid_t) { return false; }

namespace {
std::optional<SyscallData> last_call_of(pid_t, int) { return std::nullopt; }
}  // namespace

#endif

Result<> Reaper::take(pid_t thread, int status) {
  return WIFSTOPPED(status) ? stopped(thread, status) : ended(thread, status);
}

Result<> Reaper::stopped(pid_t thread, int status) {
  const auto call = last_call_of(thread, status);
  if (call && call->audit_architecture == audit_value(host_architecture()) &&
      !lets_through(filter_.loaded, *call) && refusal_for(filter_, *call).kills) {
    TRY(end_job(bytes_of(*call)));
  }
  traced_.resume(thread, status);
  return {};
}

Result<> Reaper::ended(pid_t process, int status) {
  traced_.forget(process);
  if (is_tracing_ && WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS) TRY(end_job(""));
  if (process != first_) return {};
  first_ = 0;
  return supervisor_.send(GuestSignal::ended, status, clock_.elapsed_text());
}

Result<> Reaper::end_job(std::string_view call) const {
  kill(-1, SIGKILL);
  return supervisor_.send(GuestSignal::fatal_call, 0, call);
}

}  // namespace policyc::sandbox
