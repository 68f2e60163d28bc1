#include "runtime/sandbox/launcher/tracer.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "runtime/base/file.h"
#include "runtime/base/packet.h"
#include "runtime/base/path.h"
#include "runtime/format/mount_table.h"
#include "runtime/sandbox/guest/job_stop.h"
#include "runtime/sandbox/job_filters.h"

namespace policyc::sandbox {

BpfProgram stopping_at_refusals(BpfProgram filter) {
  for (BpfInstruction& instruction : filter) {
    if (instruction.code != (BPF_RET | BPF_K)) continue;
    // No policy compiles to this. It is how `policyc test --live` keeps a call from executing.
    if ((instruction.operand & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO) continue;
    const bool is_allowed =
        instruction.operand == SECCOMP_RET_ALLOW || instruction.operand == SECCOMP_RET_LOG;
    instruction.operand = is_allowed ? SECCOMP_RET_ALLOW : SECCOMP_RET_TRACE;
  }
  return filter;
}

// A row of short blocks, one for each call. A block that does not match skips to the next.
BpfProgram tracer_filter() {
  constexpr BpfInstruction stop = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE);
  constexpr BpfInstruction allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  BpfProgram filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const auto on_call = [&](std::uint32_t call, const BpfProgram& block) {
    const auto past_block = static_cast<std::uint8_t>(block.size());
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, past_block));
    filter.insert(filter.end(), block.begin(), block.end());
  };
  const auto stop_at_automount_flag = [&](std::uint32_t offset_of_flags) {
    return BpfProgram{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset_of_flags),
                      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, AT_NO_AUTOMOUNT, 0, 1), stop, allow};
  };
  on_call(SYS_clone, {stop});
  on_call(SYS_clone3, {stop});
  on_call(SYS_fork, {stop});
  on_call(SYS_vfork, {stop});
  on_call(SYS_statx, stop_at_automount_flag(offsetof(seccomp_data, args[2])));
  on_call(SYS_newfstatat, stop_at_automount_flag(offsetof(seccomp_data, args[3])));
  on_call(SYS_ioctl, {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TCSETSF, 1, 0),
                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TIOCSPTLCK, 0, 1), stop, allow});
  on_call(SYS_write, {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1), stop, allow});
  filter.push_back(allow);
  return filter;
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
  proc_ = proc;
  const Fd children = TRY(watch_children());
  ptrace(PTRACE_CONT, first_, 0L, 0L);
  // The outer launcher keeps the deadline.
  JobClock endless;
  TRY(follow_job(outside_, children.get(), proc, endless, [this](pid_t thread, int status) {
    return WIFSTOPPED(status) ? resume(thread, status) : ended(thread, status);
  }));
  return outside_.send(GuestSignal::emptied);
}

Result<> Tracer::ended(pid_t thread, int status) {
  live_.erase(thread);
  traced_.forget(thread);
  if (thread != first_) return {};
  first_ = 0;
  return outside_.send(GuestSignal::ended, status);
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
  TRY(note_peak(std::min<std::size_t>(live_.size(), task_.limits.processes)));
  traced_.resume(thread, status);
  return {};
}

Result<> Tracer::note_peak(std::size_t count) {
  if (count <= peak_) return {};
  peak_ = count;
  return outside_.send(GuestSignal::processes, static_cast<int>(count));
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

// gVisor's terminals have no bound of their own. Every program unlocks a terminal just after it has
// made it, so that is where one too many is refused. One that is never unlocked costs only memory.
bool Tracer::has_too_many_terminals() const {
  const auto names = list_folder(std::string(terminal_folder));
  return names && names->size() > task_.limits.terminals + 1;  // with ptmx
}

bool Tracer::is_terminal(pid_t thread, std::uint32_t descriptor) const {
  const auto path = read_link(proc_, fmt::format("{}/fd/{}", thread, descriptor));
  return path && is_within(*path, terminal_folder);
}

// Returns the errno that the call gets instead, or zero.
Result<int> Tracer::adjust_allowed_call(pid_t thread, user_regs_struct& registers) {
  const auto number = static_cast<std::uint32_t>(registers.orig_rax);
  // Debian's runsc rejects this flag, which `ls` and `stat` pass. Nothing automounts here.
  if (number == SYS_statx) registers.rdx &= ~std::uint64_t{AT_NO_AUTOMOUNT};
  if (number == SYS_newfstatat) registers.r10 &= ~std::uint64_t{AT_NO_AUTOMOUNT};
  const auto request = static_cast<std::uint32_t>(registers.rsi);
  if (number == SYS_ioctl && request == TIOCSPTLCK && has_too_many_terminals()) return ENOSPC;
  // Debian's runsc lacks this way to set a terminal's modes, which differs only in dropping unread
  // input.
  if (number == SYS_ioctl && request == TCSETSF) registers.rsi = TCSETSW;
  // There, an empty write to a terminal waits for ever. Python makes one in every traceback.
  if (number == SYS_write && registers.rdx == 0 &&
      is_terminal(thread, static_cast<std::uint32_t>(registers.rdi))) {
    registers.orig_rax = ~0ULL;
    registers.rax = 0;
  }
  // No child may leave the trace, and clone3's flags could change after they were read.
  if (number == SYS_clone3) return ENOSYS;
  if (number == SYS_clone) registers.rdi &= ~std::uint64_t{CLONE_UNTRACED};
  // The parent may be the launcher, and gVisor would send it any exit signal, even SIGSTOP.
  if (number == SYS_clone && (registers.rdi & CLONE_PARENT) != 0)
    registers.rdi = (registers.rdi & ~std::uint64_t{CSIGNAL}) | SIGCHLD;
  if (number != SYS_clone && number != SYS_fork && number != SYS_vfork) return 0;
  // RLIMIT_NPROC is what holds the count. This is so that reaching it is reported.
  if (live_.size() < task_.limits.processes) return 0;
  TRY(note_peak(task_.limits.processes + 1));
  return EAGAIN;
}

// The decision rests on the registers, not on which filter stopped the call.
Result<> Tracer::judge_call(pid_t thread) {
  user_regs_struct it{};
  if (ptrace(PTRACE_GETREGS, thread, 0L, &it) != 0) return {};
  const SyscallData call{audit_value(Architecture::x86_64),
                         static_cast<SyscallNumber>(it.orig_rax),
                         {it.rdi, it.rsi, it.rdx, it.r10, it.r8, it.r9}};
  const bool is_allowed = lets_through(task_.filter.loaded, call);
  const int error = TRY(is_allowed && !loads_filter(call) ? adjust_allowed_call(thread, it)
                                                          : ask_supervisor(call));
  if (!is_allowed || error != 0) {
    it.orig_rax = ~0ULL;  // skips the call
    it.rax = static_cast<std::uint64_t>(-std::int64_t{error});
  }
  if (ptrace(PTRACE_SETREGS, thread, 0L, &it) == 0) ptrace(PTRACE_CONT, thread, 0L, 0L);
  return {};
}

#else

Result<> Tracer::judge_call(pid_t) { return fail("this boundary runs only on x86_64"); }

#endif

}  // namespace policyc::sandbox
