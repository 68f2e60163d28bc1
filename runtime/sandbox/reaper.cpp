#include "runtime/sandbox/reaper.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "runtime/sandbox/job_filters.h"
#include "runtime/sandbox/kill_trace.h"
#include "runtime/sandbox/survivors.h"
#include "runtime/sandbox/traced_threads.h"

namespace policyc::sandbox {
namespace {

// So that a job that is busy forking cannot hold back its TERM.
constexpr int events_in_a_turn = 64;

class Reaper {
 public:
  Reaper(const Channel& channel, const Bundle& bundle, const WaitingJob& job)
      : channel_(channel),
        filter_(bundle.filters[host_architecture()]),
        first_(job.process),
        is_tracing_(job.terms.kernel_kills) {}

  [[nodiscard]] std::int64_t elapsed() const { return monotonic_time().milliseconds - started_; }

  // Like `waitpid`: zero if nothing has happened, and negative if no process is left.
  Result<pid_t> take_events() {
    pid_t thread = 1;
    for (int taken = 0; taken < events_in_a_turn && thread > 0; ++taken) {
      int status = 0;
      thread = waitpid(-1, &status, WNOHANG | __WALL);
      if (thread > 0) TRY(WIFSTOPPED(status) ? stopped(thread, status) : ended(thread, status));
    }
    return thread;
  }

 private:
  Result<> stopped(pid_t thread, int status) {
    const auto call = last_call_of(thread, status);
    if (call && call->audit_architecture == audit_value(host_architecture()) &&
        !lets_through(filter_.loaded, *call) && refusal_for(filter_, *call).kills) {
      TRY(end_job(bytes_of(*call)));
    }
    traced_.resume(thread, status);
    return {};
  }

  Result<> ended(pid_t process, int status) {
    traced_.forget(process);
    if (is_tracing_ && WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS) TRY(end_job(""));
    if (process != first_) return {};
    first_ = 0;
    return channel_.send(Signal::ended, status, std::to_string(elapsed()));
  }

  Result<> end_job(std::string_view call) const {
    kill(-1, SIGKILL);
    return channel_.send(Signal::fatal_call, 0, call);
  }

  const Channel& channel_;
  const SyscallFilter& filter_;
  pid_t first_;
  bool is_tracing_;
  TracedThreads traced_;
  std::int64_t started_ = monotonic_time().milliseconds;
};

// The supervisor still needs the witness, and ends this process when it is done.
Result<> linger(const Channel& channel, std::int64_t elapsed) {
  TRY(channel.send(Signal::emptied, 0, std::to_string(elapsed)));
  while (true) TRY(channel.receive());
}

}  // namespace

Result<Fd> watch_children() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  Fd descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!descriptor) return fail_errno("cannot watch the job's processes");
  return descriptor;
}

Result<> reap(const Channel& channel, const Bundle& bundle, const WaitingJob& job, int children,
              int proc) {
  Reaper reaper(channel, bundle, job);
  for (pid_t last = 0; reaper.elapsed() < longest_life(bundle.limits).milliseconds;) {
    std::array<pollfd, 2> watched{{{channel.descriptor(), POLLIN, 0}, {children, POLLIN, 0}}};
    // A job that may call prlimit can make this fail, and then it ends.
    if (poll(watched.data(), watched.size(), last == 0 ? 200 : 0) < 0 && errno != EINTR)
      return fail_errno("cannot wait");
    if (watched[0].revents != 0) TRY(obey_stop(channel, proc));
    signalfd_siginfo unused{};
    std::ignore = read(children, &unused, sizeof unused);
    last = TRY(reaper.take_events());
    if (last < 0) return linger(channel, reaper.elapsed());
  }
  return {};
}

}  // namespace policyc::sandbox
