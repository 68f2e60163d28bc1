#include "runtime/sandbox/guest/traced_threads.h"

#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <utility>

namespace policyc::sandbox {
namespace {

constexpr int syscall_stop = SIGTRAP | 0x80;

}  // namespace

void TracedThreads::resume(pid_t thread, int status) {
  const int event = trace_event_of(status);
  const int signal = WSTOPSIG(status);
  if (event == PTRACE_EVENT_EXEC) forget(thread);  // another thread has taken its number
  if (const auto cut = writes_.find(thread); cut != writes_.end()) {
    if (signal == syscall_stop && !std::exchange(cut->second.has_entered, true)) {
      ptrace(PTRACE_SYSCALL, thread, 0L, 0L);
      return;
    }
    end_write(thread, signal == syscall_stop);
  }
  const bool is_signal = event == 0 && signal != syscall_stop;
  if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
    ptrace(PTRACE_LISTEN, thread, 0L, 0L);  // job control: it stays stopped until SIGCONT
  } else if (is_signal && start_rest_of_write(thread, signal)) {
    ptrace(PTRACE_SYSCALL, thread, 0L, long{signal});  // it is blocked now, and so waits
  } else {
    ptrace(PTRACE_CONT, thread, 0L, is_signal ? long{signal} : 0L);
  }
}

#ifdef __x86_64__

bool TracedThreads::start_rest_of_write(pid_t thread, int signal) {
  constexpr auto bit = [](int number) { return std::uint64_t{1} << (number - 1); };
  constexpr std::uint64_t ignored_by_default =
      bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);
  constexpr std::uint64_t syscall_instruction_length = 2;

  CutWrite cut;
  if ((bit(signal) & ignored_by_default) == 0 ||
      ptrace(PTRACE_GETREGS, thread, 0L, &cut.registers) != 0) {
    return false;
  }
  user_regs_struct rest = cut.registers;
  const bool is_write = rest.orig_rax == SYS_write || rest.orig_rax == SYS_sendto;
  if (!is_write || static_cast<std::int64_t>(rest.rax) <= 0 || rest.rax >= rest.rdx ||
      ptrace(PTRACE_GETSIGMASK, thread, sizeof cut.blocked_signals, &cut.blocked_signals) != 0) {
    return false;
  }
  rest.rsi += rest.rax;
  rest.rdx -= rest.rax;
  rest.rax = rest.orig_rax;
  rest.rip -= syscall_instruction_length;
  const std::uint64_t blocked = cut.blocked_signals | ignored_by_default;
  ptrace(PTRACE_SETSIGMASK, thread, sizeof blocked, &blocked);
  ptrace(PTRACE_SETREGS, thread, 0L, &rest);
  writes_[thread] = cut;
  return true;
}

// If the rest fails, or another signal comes first, the write stays short, as it would untraced.
void TracedThreads::end_write(pid_t thread, bool has_returned) {
  CutWrite cut = writes_.extract(thread).mapped();
  user_regs_struct now{};
  if (has_returned && ptrace(PTRACE_GETREGS, thread, 0L, &now) == 0 &&
      static_cast<std::int64_t>(now.rax) > 0) {
    cut.registers.rax += now.rax;
  }
  cut.registers.orig_rax = ~0ULL;  // in no call, so that the waiting signal starts no other
  ptrace(PTRACE_SETREGS, thread, 0L, &cut.registers);
  ptrace(PTRACE_SETSIGMASK, thread, sizeof cut.blocked_signals, &cut.blocked_signals);
}

#else

// Only x86_64 jobs are traced.
bool TracedThreads::start_rest_of_write(pid_t, int) { return false; }
void TracedThreads::end_write(pid_t, bool) {}

#endif

}  // namespace policyc::sandbox
