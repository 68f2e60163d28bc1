// A child is started with vfork. It borrows our memory, and the calling thread waits until the
// child has become the program or given up. fork would copy the page tables, and make every thread
// of a gateway fault on each page that it next writes. posix_spawn cannot set a parent-death
// signal.
//
// So all that needs memory is prepared first, as a `Launch`, and the child makes only system calls.
// Signals stay blocked until the child has dropped our handlers, which would run on our memory.
#include "runtime/base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <tuple>

#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

using namespace std::chrono_literals;

struct Launch {
  const ProcessSpec& spec;
  std::vector<std::string> places;  // where the program may be
  std::vector<char*> words;
  std::vector<char*> variables{};
  std::array<Fd, 3> streams{};  // none is 0, 1 or 2, so placing one cannot close another
  pid_t parent = getpid();
  sigset_t blocked{};       // in the calling thread
  volatile int reason = 0;  // the errno with which the child gave up
};

// execvp would search too, but it hands a file that is not a program to a shell.
std::vector<std::string> places_of(const std::string& program) {
  if (program.empty() || program.contains('/')) return {program};
  const char* search_path = std::getenv("PATH");
  std::vector<std::string> places;
  for (const std::string_view folder : split(search_path ? search_path : "/bin:/usr/bin", ':'))
    places.push_back(join_path(folder.empty() ? "." : folder, program));
  return places;
}

bool reset_signals(const Launch& launch) {
  const bool is_in_our_group = launch.spec.group == ProcessGroup::ours;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (is_in_our_group && sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
      continue;
    std::ignore = std::signal(number, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  return sigprocmask(SIG_SETMASK, is_in_our_group ? &launch.blocked : &none, nullptr) == 0;
}

bool set_up_child(const Launch& launch) {
  const ProcessSpec& spec = launch.spec;
  // If the parent has already gone, the signal will never come.
  if (spec.parent_death_signal &&
      (prctl(PR_SET_PDEATHSIG, *spec.parent_death_signal) != 0 || getppid() != launch.parent))
    return false;
  if (spec.group == ProcessGroup::new_group && setpgid(0, 0) != 0) return false;
  if (spec.group == ProcessGroup::new_session && setsid() < 0) return false;
  for (std::size_t number = 0; number < launch.streams.size(); ++number) {
    const Fd& stream = launch.streams[number];
    if (stream && dup2(stream.get(), static_cast<int>(number)) < 0) return false;
  }
  if (spec.folder && chdir(spec.folder->c_str()) != 0) return false;
  if (spec.closes_other_descriptors && close_range(STDERR_FILENO + 1, ~0U, 0) != 0) return false;
  return reset_signals(launch);
}

// Returns only on failure, with the errno that execvp would give.
int execute(const Launch& launch) {
  bool was_denied = false;
  for (const std::string& place : launch.places) {
    execve(place.c_str(), launch.words.data(),
           launch.spec.environment ? launch.variables.data() : environ);
    was_denied |= errno == EACCES;
    constexpr std::array not_here{EACCES, ENOENT, ENOTDIR, ESTALE, ENODEV, ETIMEDOUT};
    if (std::ranges::count(not_here, errno) == 0) return errno;
  }
  return was_denied ? EACCES : errno;
}

[[noreturn]] void become_program(Launch& launch) {
  launch.reason = set_up_child(launch) ? execute(launch) : errno;
  _exit(127);
}

// Not inlined, so that the child cannot overwrite its caller's variables.
[[gnu::noinline]] pid_t fork_and_execute(Launch& launch) {
  // NOLINTBEGIN(*.insecureAPI.vfork,*.Vfork,bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child == 0) become_program(launch);
  // NOLINTEND(*.insecureAPI.vfork,*.Vfork,bugprone-unsafe-functions)
  if (child < 0) launch.reason = errno;
  return child;
}

Result<> run_to_end(const std::vector<std::string>& command, std::string_view input,
                    Duration patience, const std::string& folder, const Fd& output,
                    const Fd& errors) {
  const Fd given = TRY(memory_file(input));
  // In a group of its own, so that what it starts is killed with it.
  const ChildProcess child = TRY(start_process({.command = command,
                                                .folder = folder,
                                                .input = given.get(),
                                                .output = output.get(),
                                                .errors = errors.get(),
                                                .group = ProcessGroup::new_group}));
  const bool ended = wait_readable(child.pidfd(), patience);
  if (!ended) kill(-child.id(), SIGKILL);
  const Result<ExitStatus> status = child.wait();
  if (!ended) {
    return of_kind(ErrorKind::timed_out,
                   fail("{} did not finish within {}", command.front(), to_string(patience)));
  }
  if (status && status->code == 0) return {};

  std::array<char, 300> start{};
  const ssize_t length = std::max<ssize_t>(pread(errors.get(), start.data(), start.size(), 0), 0);
  const auto said = trim({start.data(), static_cast<std::size_t>(length)});
  return fail("{} failed{}{}", command.front(), said.empty() ? "" : ": ", said);
}

}  // namespace

Result<ExitStatus> ChildProcess::wait() const {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)) < 0)
    return fail_errno("cannot wait for process {}", id_);
  if (WIFSIGNALED(status)) return ExitStatus{.signal = WTERMSIG(status)};
  return ExitStatus{.code = WEXITSTATUS(status)};
}

Result<ChildProcess> start_process(const ProcessSpec& spec) {
  const std::string& program = spec.command.front();
  Launch launch{spec, places_of(program), as_argument_vector(spec.command)};
  if (spec.environment) launch.variables = as_argument_vector(*spec.environment);
  const std::array streams{spec.input, spec.output, spec.errors};
  for (std::size_t number = 0; number < streams.size(); ++number) {
    if (!streams[number]) continue;
    launch.streams[number].reset(fcntl(*streams[number], F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!launch.streams[number]) return fail_errno("cannot start {}", program);
  }

  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &launch.blocked);
  const pid_t id = fork_and_execute(launch);
  pthread_sigmask(SIG_SETMASK, &launch.blocked, nullptr);
  launch.streams = {};  // which leaves room for the pidfd

  errno = launch.reason;
  Result<Fd> pidfd = launch.reason == 0 ? open_process(id) : fail_errno("cannot start {}", program);
  if (pidfd) return ChildProcess(id, std::move(*pidfd));
  // Without a pidfd it could be neither watched nor stopped, so it may not go on.
  if (id > 0 && waitpid(id, nullptr, WNOHANG) == 0) {
    kill(spec.group == ProcessGroup::ours || launch.reason != 0 ? id : -id, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(id, nullptr, 0));
  }
  return Failure(std::move(pidfd.error()));
}

Result<Fd> open_process(pid_t process) {
  Fd descriptor(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
  if (!descriptor) return fail_errno("cannot find process {}", process);
  return descriptor;
}

Result<> send_signal(int process_descriptor, int signal) {
  if (syscall(SYS_pidfd_send_signal, process_descriptor, signal, nullptr, 0) == 0) return {};
  return fail_errno("cannot send signal {}", signal);
}

bool wait_readable(int descriptor, Duration patience) {
  pollfd wanted{descriptor, POLLIN, 0};
  const auto timeout = static_cast<int>(std::min<std::int64_t>(patience.count(), INT_MAX));
  return TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout)) > 0;
}

bool wait_until(Duration patience, const std::function<bool()>& is_done) {
  const Instant deadline = monotonic_time() + patience;
  for (auto pause = 50us; !is_done(); pause = std::min(pause * 2, 20'000us)) {
    if (monotonic_time() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

Result<> run_program(const std::vector<std::string>& command, std::string_view input,
                     Duration patience, const std::string& folder) {
  const Fd printed = TRY(memory_file());
  return run_to_end(command, input, patience, folder, printed, printed);
}

Result<std::string> capture_program(const std::vector<std::string>& command, std::string_view input,
                                    Duration patience, const std::string& folder, Size limit) {
  const Fd output = TRY(memory_file());
  TRY(run_to_end(command, input, patience, folder, output, TRY(memory_file())));
  lseek(output.get(), 0, SEEK_SET);
  return read_all(output.get(), limit);
}

std::vector<char*> as_argument_vector(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const auto& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace policyc
