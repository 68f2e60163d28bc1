// Three tasks share init's memory here.
//
//   init     answers the other two's refused calls, until both wait in a `seccomp` call
//   witness  a thread of init: loads the filter, makes the child, and then waits (see
//   `ListenerState`) child    becomes the job, and waits until `release_job`
//
// The witness must be under the very filter that the job is under, so the child inherits it, and
// takes its last steps with calls that the policy may refuse. Init lets those continue. That is
// safe because no code of the job exists until the child is released, and init then answers no
// more.
#include "runtime/sandbox/process/init/job_start.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "runtime/base/process.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/job_filters.h"
#include "runtime/sandbox/process/init/reaper.h"

namespace policyc::sandbox {
namespace {

using Stack = std::array<char, std::size_t{64} << 10>;

// The witness lives until init exits, so this is never destroyed.
struct Shared {
  const Limits* limits = nullptr;
  const Landlock* landlock = nullptr;
  BpfProgram filter{};
  std::optional<BpfProgram> killing{};
  std::vector<char*> environment{};
  std::vector<char*> command{};
  SyscallData exec{};
  bool may_exit = false;
  std::uint64_t mark = 0;

  std::atomic<int> listener = -1;
  std::atomic<const char*> failed_step = nullptr;
  int error = 0;
  alignas(16) Stack witness_stack;
  alignas(16) Stack child_stack;

  void give_up(const char* step) {
    error = errno;
    failed_step = step;
  }
  [[nodiscard]] Result<> check() const {
    const char* step = failed_step;
    errno = error;
    if (step != nullptr) return fail_errno("{}", step);
    return {};
  }
};

Shared& shared() {
  static auto* const made = new Shared;
  return *made;
}

long perform(const SyscallData& call) {
  const SyscallArguments& given = call.arguments;
  return syscall(static_cast<long>(call.number), given[0], given[1], given[2], given[3], given[4],
                 given[5]);
}

std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

// This call always goes to the listener, and loads nothing.
bool wait_for_answer(std::uint64_t mark) {
  return perform(native_call(SYS_seccomp, {SECCOMP_SET_MODE_FILTER, 0, 0, mark})) == 0;
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) static_cast<void>(std::signal(number, SIG_DFL));
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Returns the step that failed.
const char* become_job(const Shared& it) {
  reset_signals();
  if (setsid() < 0) return "cannot start a session";
  if (!set_job_limits(*it.limits)) return "cannot set a process limit";
  if (!it.landlock->enforce()) return "cannot enforce the Landlock rules";
  // Either call waits for `release_job`.
  if (it.killing ? load_seccomp_filter(*it.killing) != 0 : !wait_for_answer(0))
    return "cannot load the syscall filter";
  perform(it.exec);
  return "cannot start the program";
}

int run_child(void* /*unused*/) {
  shared().give_up(become_job(shared()));
  if (shared().may_exit) perform(native_call(SYS_exit_group, {1}));
  __builtin_trap();
}

int run_witness(void* /*unused*/) {
  Shared& it = shared();
  // With the second flag (Linux 5.19) a signal cannot snatch back a call that has been received.
  constexpr unsigned listen = SECCOMP_FILTER_FLAG_NEW_LISTENER;
  int listener = load_seccomp_filter(it.filter, listen | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
  if (listener < 0 && errno == EINVAL) listener = load_seccomp_filter(it.filter, listen);
  if (listener < 0) {
    it.give_up("cannot load the syscall filter");
    return 0;
  }
  it.listener = listener;
  // As in posix_spawn, sharing memory saves copying the page tables only to drop them at the exec.
  if (clone(run_child, it.child_stack.end(), CLONE_VM | SIGCHLD, nullptr) < 0)
    it.give_up("cannot start the job's process");
  while (wait_for_answer(it.mark)) {
  }
  return 0;  // the listener was closed, as the broker's is
}

Result<> fill_shared(const GuestTask& task, const Landlock& landlock, int host_program) {
  const SyscallFilter& filter = task.filter;
  Shared& it = shared();
  it.limits = &task.limits;
  it.landlock = &landlock;
  it.filter = listened_filter(
      filter, task.observes_paths ? handing_over_paths(task.program.c_str()) : BpfProgram{});
  if (it.filter.size() > kernel_instruction_limit) return fail("the syscall filter is too long");
  it.killing = kill_filter(filter);
  it.environment = as_argument_vector(task.environment);
  it.command = as_argument_vector(task.arguments);
  const std::uint64_t command = address_of(it.command.data());
  const std::uint64_t environment = address_of(it.environment.data());
  it.exec = host_program >= 0
                ? native_call(SYS_execveat, {static_cast<std::uint64_t>(host_program),
                                             address_of(""), command, environment, AT_EMPTY_PATH})
                : native_call(SYS_execve, {address_of(task.program.c_str()), command, environment});
  it.may_exit = lets_through(filter.loaded, native_call(SYS_exit_group, {1}));
  // Nobody answers a refused call at that moment, so the child would wait for ever.
  errno = EPERM;
  if (!lets_through(filter.loaded, it.exec))
    return fail_errno("the policy denies the call that starts the job");
  if (getrandom(&it.mark, sizeof it.mark, 0) < 0) return fail_errno("cannot get random bytes");
  return {};
}

Result<> answer(const Fd& listener, std::uint64_t call, bool let_continue) {
  seccomp_notif_resp response{.id = call};
  if (let_continue) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  if (ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &response) == 0) return {};
  return fail_errno("cannot answer the job's process");
}

// Fails if the child ends before `descriptor` has news.
Result<> wait_for(int descriptor, int children) {
  // The second is examined later, so it also shows whatever came before the first.
  std::array<pollfd, 2> watched{{{children, POLLIN, 0}, {descriptor, POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) < 0) {
    if (errno != EINTR) return fail_errno("cannot wait for the job's process");
  }
  TRY(shared().check());
  if (watched[1].revents != 0) return {};
  return fail("the job's process was killed before its program started");
}

Result<> serve_until_both_wait(WaitingJob& job, pid_t witness, int children) {
  ListenerState& seen = job.state;
  seen.witness_mark = shared().mark;
  for (int waiting = 0; waiting < 2;) {
    TRY(wait_for(job.listener.get(), children));
    seccomp_notif notice{};
    if (ioctl(job.listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) continue;
    seen.latest_call = notice.id;
    if (notice.data.nr != SYS_seccomp) {
      TRY(answer(job.listener, notice.id, true));
      continue;
    }
    ++waiting;
    const auto caller = static_cast<pid_t>(notice.pid);
    (caller == witness ? seen.witness_call : job.waiting_call) = notice.id;
    if (caller != witness) job.process = caller;
  }
  return {};
}

}  // namespace

Result<WaitingJob> prepare_job(const GuestTask& task, const Landlock& landlock, int host_program,
                               int children) {
  TRY(fill_shared(task, landlock, host_program));
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  WaitingJob job{.until_exec = Fd(ends[0])};
  const Fd childs_end(ends[1]);

  Shared& it = shared();
  constexpr int as_thread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  const pid_t witness = clone(run_witness, it.witness_stack.end(), as_thread, nullptr);
  if (witness < 0) return fail_errno("cannot start the job's process");
  // Once it has loaded the filter, the witness has no call with which to wake us.
  while (it.listener < 0 && it.failed_step == nullptr) sched_yield();
  TRY(it.check());
  job.listener = Fd(it.listener);
  TRY(serve_until_both_wait(job, witness, children));
  job.state.kernel_kills = it.killing && start_kill_trace(job.process) ? 1 : 0;
  return job;
}

Result<> release_job(const WaitingJob& job, int children) {
  TRY(answer(job.listener, job.waiting_call, job.state.kernel_kills != 0));
  return wait_for(job.until_exec.get(), children);
}

}  // namespace policyc::sandbox
