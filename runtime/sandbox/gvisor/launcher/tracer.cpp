#include "runtime/sandbox/gvisor/launcher/tracer.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <tuple>

#include "runtime/sandbox/job_filters.h"
#include "runtime/sandbox/survivors.h"
#include "runtime/base/packet.h"

namespace policyc::sandbox {

BpfProgram stopping_at_refusals(BpfProgram filter) {
  for (BpfInstruction& instruction : filter) {
    if (instruction.code != (BPF_RET | BPF_K)) continue;
    const bool is_allowed =
        instruction.operand == SECCOMP_RET_ALLOW || instruction.operand == SECCOMP_RET_LOG;
    instruction.operand = is_allowed ? SECCOMP_RET_ALLOW : SECCOMP_RET_TRACE;
  }
  return filter;
}

BpfProgram tracer_filter() {
  return {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 10, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 9, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fork, 8, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_vfork, 7, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statx, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_STMT(BPF_JMP | BPF_JA, 2),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_newfstatat, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[3])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, AT_NO_AUTOMOUNT, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
  };
}

Result<> Tracer::attach() const {
  constexpr long options = trace_options | PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
  if (ptrace(PTRACE_SEIZE, first_, 0L, options) != 0) return fail_errno("cannot trace the job");
  return {};
}

Result<bool> Tracer::wait_for_exec() const {
  int status = 0;
  if (waitpid(first_, &status, __WALL) < 0) return fail_errno("cannot wait for the job");
  if (trace_event_of(status) == PTRACE_EVENT_SECCOMP)
    return fail("the policy denies the call that starts the job");
  return trace_event_of(status) == PTRACE_EVENT_EXEC;
}

Result<> Tracer::follow(int proc) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  const Fd children(signalfd(-1, &signals, SFD_NONBLOCK));
  if (!children) return fail_errno("cannot watch the job's processes");
  ptrace(PTRACE_CONT, first_, 0L, 0L);
  // One event a turn, so that a busy job cannot hold back its TERM.
  for (pid_t thread = 0;;) {
    std::array<pollfd, 2> watched{{{init_.descriptor(), POLLIN, 0}, {children.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), thread == 0 ? 200 : 0);
    if (watched[0].revents != 0) TRY(obey_stop(init_, proc));
    signalfd_siginfo unused{};
    if (watched[1].revents != 0) std::ignore = read(children.get(), &unused, sizeof unused);
    int status = 0;
    thread = waitpid(-1, &status, WNOHANG | __WALL);
    if (thread < 0) return init_.send(Signal::emptied);
    if (thread == 0) continue;
    if (WIFSTOPPED(status)) {
      TRY(resume(thread, status));
      continue;
    }
    live_.erase(thread);
    traced_.forget(thread);
    if (thread != first_) continue;
    first_ = 0;
    TRY(init_.send(Signal::ended, status));
  }
}

// A thread may be killed at any moment, and then a request about it fails harmlessly.
Result<> Tracer::resume(pid_t thread, int status) {
  const int event = trace_event_of(status);
  live_.insert(thread);
  unsigned long other = 0;
  if (event == PTRACE_EVENT_SECCOMP && !traced_.is_finishing_write(thread))
    return judge_call(thread);
  if (event != 0 && event != PTRACE_EVENT_STOP && event != PTRACE_EVENT_SECCOMP &&
      ptrace(PTRACE_GETEVENTMSG, thread, 0L, &other) == 0) {
    const auto named = static_cast<pid_t>(other);
    // After an exec it is the number that the thread had. A new child may have ended already.
    if (event == PTRACE_EVENT_EXEC && named != thread) live_.erase(named);
    siginfo_t unused{};
    if (event != PTRACE_EVENT_EXEC &&
        waitid(P_PID, static_cast<id_t>(named), &unused, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
      live_.insert(named);
  }
  TRY(note_peak(std::min<std::size_t>(live_.size(), task_.processes)));
  traced_.resume(thread, status);
  return {};
}

Result<> Tracer::note_peak(std::size_t count) {
  if (count <= peak_) return {};
  peak_ = count;
  return init_.send(Signal::processes, static_cast<int>(count));
}

// For a `kill` call no answer comes: the supervisor ends the whole sandbox.
Result<int> Tracer::ask_supervisor(const SyscallData& call) const {
  TRY(send_packet(supervisor_.get(), bytes_of(call)));
  int error = 0;
  const auto answer = TRY(receive_packet(supervisor_.get(), sizeof error));
  if (!answer || answer->bytes.size() != sizeof error) return fail("the supervisor has gone");
  std::memcpy(&error, answer->bytes.data(), sizeof error);
  return error;
}

#ifdef __x86_64__

// Returns the errno that the call gets instead, or zero.
Result<int> Tracer::adjust_allowed_call(user_regs_struct& registers) {
  const auto number = static_cast<std::uint32_t>(registers.orig_rax);
  // Debian's runsc rejects this flag, which `ls` and `stat` pass. Nothing automounts here.
  if (number == SYS_statx) registers.rdx &= ~std::uint64_t{AT_NO_AUTOMOUNT};
  if (number == SYS_newfstatat) registers.r10 &= ~std::uint64_t{AT_NO_AUTOMOUNT};
  // No child may leave the trace, and clone3's flags could change after they were read.
  if (number == SYS_clone3) return ENOSYS;
  if (number == SYS_clone) registers.rdi &= ~std::uint64_t{CLONE_UNTRACED};
  // The parent may be the launcher, and gVisor would send it any exit signal, even SIGSTOP.
  if (number == SYS_clone && (registers.rdi & CLONE_PARENT) != 0)
    registers.rdi = (registers.rdi & ~std::uint64_t{CSIGNAL}) | SIGCHLD;
  if (number != SYS_clone && number != SYS_fork && number != SYS_vfork) return 0;
  // RLIMIT_NPROC is what holds the count. This is so that reaching it is reported.
  if (live_.size() < task_.processes) return 0;
  TRY(note_peak(task_.processes + 1));
  return EAGAIN;
}

// The decision rests on the registers, not on which filter stopped the call.
Result<> Tracer::judge_call(pid_t thread) {
  user_regs_struct it{};
  if (ptrace(PTRACE_GETREGS, thread, 0L, &it) != 0) return {};
  const SyscallData call{audit_value(Architecture::x86_64),
                         static_cast<SyscallNumber>(it.orig_rax),
                         {it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9}};
  const bool is_allowed = lets_through(task_.filter, call);
  const int error =
      TRY(is_allowed && !loads_filter(call) ? adjust_allowed_call(it) : ask_supervisor(call));
  if (!is_allowed || error != 0) {
    it.orig_rax = ~0ULL;  // skips the call
    it.rax = static_cast<std::uint64_t>(-std::int64_t{error});
  }
  if (ptrace(PTRACE_SETREGS, thread, 0L, &it) == 0) ptrace(PTRACE_CONT, thread, 0L, 0L);
  return {};
}

#else

Result<> Tracer::judge_call(pid_t) { return fail("`boundary = gvisor` runs only on x86_64"); }

#endif

}  // namespace policyc::sandbox
