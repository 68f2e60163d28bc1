// Once the filter is loaded, the only call that the policy surely allows is the exec. Yet the
// filter's listener must get out to the supervisor, and so must the errno of a failed exec. So the
// child shares init's descriptor table and memory until the exec, while init is suspended.
#include "runtime/sandbox/job_start.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>

#include "runtime/sandbox/privileges.h"
#include "runtime/support/process.h"

namespace policyc {
namespace {

struct Report {
  const char* failed_step = nullptr;
  int error = 0;
  int listener = -1;
  bool reached_exec = false;
};

SyscallData native_call(long number, SyscallArguments arguments = {}) {
  return {audit_value(host_architecture()), static_cast<SyscallNumber>(number), arguments};
}

// The kernel refuses a second listener with EBUSY only while ours is open. In the moment between
// the supervisor's death and the job's, a job could add its own and let denied calls continue.
BpfProgram listener_guard() {
  return {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EBUSY),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
}

sock_fprog for_kernel(const BpfProgram& filter) {
  return {static_cast<unsigned short>(filter.size()),
          reinterpret_cast<sock_filter*>(const_cast<BpfInstruction*>(filter.data()))};
}

long perform(const SyscallData& call) {
  const SyscallArguments& given = call.arguments;
  return syscall(static_cast<long>(call.number), given[0], given[1], given[2], given[3], given[4],
                 given[5]);
}

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) static_cast<void>(std::signal(number, SIG_DFL));
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Returns the step that failed.
const char* become_job(const BpfProgram& filter, const Limits& limits, const Landlock& landlock,
                       const SyscallData& exec, Report& report) {
  const BpfProgram guard = listener_guard();
  const sock_fprog guard_program = for_kernel(guard);
  const sock_fprog program = for_kernel(filter);
  const SyscallData load_guard =
      native_call(SYS_seccomp, {SECCOMP_SET_MODE_FILTER, 0, address_of(&guard_program)});
  const bool needs_guard = may_allow(filter, SYS_seccomp);
  // Nobody answers a denied call yet, so the child would wait for ever.
  errno = EPERM;
  if (!lets_through(filter, exec)) return "the policy denies the call that starts the job";
  if (needs_guard && !lets_through(filter, load_guard)) {
    return "a policy that allows `seccomp` must allow it to load a filter with no flags";
  }

  reset_signals();
  if (setsid() < 0) return "cannot start a session";
  if (!limit_open_files(limits)) return "cannot limit open files";
  if (!landlock.enforce()) return "cannot enforce the Landlock rules";
  // With the second flag (Linux 5.19) a signal cannot snatch back a call that we have received.
  constexpr unsigned long listen = SECCOMP_FILTER_FLAG_NEW_LISTENER;
  long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                          listen | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &program);
  if (listener < 0 && errno == EINVAL) {
    listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, listen, &program);
  }
  if (listener < 0) return "cannot load the syscall filter";
  report.listener = static_cast<int>(listener);
  if (needs_guard && perform(load_guard) != 0) return "cannot load the syscall filter";
  report.reached_exec = true;
  perform(exec);
  return "cannot start the program";
}

// As in posix_spawn, sharing memory saves copying the page tables only to drop them at the exec.
template <typename Body>
int run_until_exec(Body& body) {
  using Stack = std::array<char, std::size_t{64} << 10>;
  const auto stack = std::make_unique_for_overwrite<Stack>();
  return clone([](void* given) -> int { return (*static_cast<Body*>(given))(); },
               stack->data() + stack->size(), CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD,
               &body);
}

}  // namespace

bool lets_through(const BpfProgram& filter, const SyscallData& call) {
  const auto run = run_bpf(filter, call);
  return run && (run->result == SECCOMP_RET_ALLOW || run->result == SECCOMP_RET_LOG);
}

bool may_allow(const BpfProgram& filter, long number) {
  const auto run = run_bpf(filter, native_call(number));
  return !run || !run->constant || lets_through(filter, native_call(number));
}

Result<StartedJob> start_job(const SandboxPlan& plan, const Landlock& landlock, int program) {
  const BpfProgram& filter = plan.bundle.filters[host_architecture()].loaded;
  if (filter.size() > kernel_instruction_limit) return fail("the syscall filter is too long");
  std::vector<std::string> variables;
  variables.reserve(plan.bundle.process.environment.size());
  for (const auto& [name, value] : plan.bundle.process.environment)
    variables.push_back(name + "=" + value);
  const auto environment = as_argument_vector(variables);
  const auto command = as_argument_vector(plan.command);
  const SyscallData exec =
      plan.from_host
          ? native_call(SYS_execveat,
                        {static_cast<std::uint64_t>(program), address_of(""),
                         address_of(command.data()), address_of(environment.data()), AT_EMPTY_PATH})
          : native_call(SYS_execve, {address_of(plan.program.c_str()), address_of(command.data()),
                                     address_of(environment.data())});
  const bool may_exit = lets_through(filter, native_call(SYS_exit_group, {1}));

  Report report;
  auto child_body = [&]() -> int {
    report.failed_step = become_job(filter, plan.bundle.limits, landlock, exec, report);
    report.error = errno;
    if (may_exit) perform(native_call(SYS_exit_group, {1}));
    asm volatile("" ::: "memory");  // the report is written before the trap
    __builtin_trap();
  };
  const pid_t child = run_until_exec(child_body);
  if (child < 0) return fail_errno("cannot start the job's process");

  errno = report.error;
  if (report.failed_step != nullptr) return fail_errno("{}", report.failed_step);
  if (!report.reached_exec) return fail("the job's process was killed before its program started");
  return StartedJob{child, Fd(report.listener)};
}

}  // namespace policyc
