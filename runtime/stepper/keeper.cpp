#include "runtime/stepper/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <tuple>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/stepper/work.h"

namespace policyc::stepper {
namespace {

constexpr int not_started_status = 126;
// A child that is adopted from a process which was killed by someone else gives no signal.
constexpr timespec sweep_interval{.tv_nsec = 5'000'000};

[[noreturn]] void become_first_process(const TaskSpec& spec, std::array<Fd, 4>& streams) {
  // None of them may be overwritten before its turn.
  for (Fd& stream : streams) {
    if (stream && stream.get() <= results_descriptor)
      stream = Fd(fcntl(stream.get(), F_DUPFD_CLOEXEC, results_descriptor + 1));
  }
  for (int number = 0; number <= results_descriptor; ++number) {
    const Fd& stream = streams.at(static_cast<std::size_t>(number));
    if (stream && dup3(stream.get(), number, 0) < 0) _exit(not_started_status);
  }
  setsid();
  if (spec.terminal_size != 0) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  do_work(spec);
}

void report_status(const Fd& stepper, int status) {
  send(stepper.get(), &status, sizeof status, MSG_NOSIGNAL);
}

// False once no child is left.
bool reap_children(pid_t& first, const Fd& stepper) {
  while (true) {
    int status = 0;
    const pid_t child = waitpid(-1, &status, WNOHANG | __WALL);
    if (child <= 0) return child == 0;
    if (child != first) continue;
    first = 0;
    report_status(stepper, status);
  }
}

// gVisor gives every orphan to process 1. There a task's processes are known by a mark that they
// inherit: a value of RLIMIT_RSS, which no kernel enforces. Gives 0 where orphans can be adopted.
Result<rlim_t> claim_descendants() {
  if (adopt_orphans()) return 0;
  const rlim_t mark =
      (rlim_t{1} << 62) +
      static_cast<rlim_t>(std::chrono::steady_clock::now().time_since_epoch().count());
  const rlimit limit{mark, mark};
  if (setrlimit(RLIMIT_RSS, &limit) != 0) return fail_errno("cannot mark a step's processes");
  return mark;
}

// False once there is none.
bool kill_marked(rlim_t mark) {
  bool has_found = false;
  for (const std::string& name : list_folder("/proc").value_or(std::vector<std::string>{})) {
    const auto process = static_cast<pid_t>(parse_unsigned(name).value_or(0));
    rlimit limit{};
    if (process == 0 || process == getpid() || prlimit(process, RLIMIT_RSS, nullptr, &limit) != 0 ||
        limit.rlim_max != mark)
      continue;
    kill(process, SIGKILL);
    has_found = true;
  }
  return has_found;
}

// The children of a killed child become our own, so killing children again and again ends them all.
void follow_task(pid_t first, rlim_t mark, const Fd& children, const Fd& stepper) {
  std::array<pollfd, 2> watched{{{children.get(), POLLIN, 0}, {stepper.get(), POLLIN, 0}}};
  bool is_killing = false;
  do {
    if (is_killing) {
      std::vector<pid_t> doomed = own_children();
      if (first != 0) doomed.push_back(first);
      for (const pid_t child : doomed) {
        kill(-child, SIGKILL);
        kill(child, SIGKILL);
      }
    }
    ppoll(watched.data(), watched.size(), is_killing ? &sweep_interval : nullptr, nullptr);
    signalfd_siginfo unused{};
    if (watched[0].revents != 0) std::ignore = read(children.get(), &unused, sizeof unused);
    if (watched[1].revents == 0) continue;
    int order = 0;
    if (recv(stepper.get(), &order, sizeof order, 0) != sizeof order) {
      watched[1].fd = -1;
    } else if (order == kill_all_order) {
      is_killing = true;
    } else if (first != 0 && kill(-first, order) != 0) {
      kill(first, order);  // it has no group of its own yet
    }
  } while (reap_children(first, stepper));
  while (is_killing && mark != 0 && kill_marked(mark)) ppoll(nullptr, 0, &sweep_interval, nullptr);
}

}  // namespace

bool adopt_orphans() { return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0; }

std::vector<pid_t> own_children() {
  const std::string listed =
      read_file(fmt::format("/proc/self/task/{}/children", getpid()), mebibytes(64)).value_or("");
  std::vector<pid_t> children;
  for (const std::string_view word : split(trim(listed), ' ')) {
    if (const auto number = parse_unsigned(word)) children.push_back(static_cast<pid_t>(*number));
  }
  return children;
}

void keep_task(const TaskSpec& spec, std::array<Fd, 4> streams, const Fd& stepper) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  const Fd children(signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK));
  const Result<rlim_t> mark = claim_descendants();
  const pid_t first = children && mark ? fork() : -1;
  if (first == 0) become_first_process(spec, streams);
  if (first < 0) {
    std::ignore = write_all(streams[2].get(),
                            Result<>(fail_errno("cannot start a process")).error().message + "\n");
    report_status(stepper, W_EXITCODE(not_started_status, 0));
    _exit(0);
  }
  streams = {};
  follow_task(first, *mark, children, stepper);
  _exit(0);
}

}  // namespace policyc::stepper
