#include "runtime/base/process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>

#include "runtime/base/text.h"

namespace policyc {
namespace {

Result<Fd> memory_file(std::string_view content) {
  Fd file(memfd_create("policyc", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  TRY(write_all(file.get(), content));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Result<pid_t> spawn(const std::vector<std::string>& command, const std::string& folder, int input,
                    int output, int errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

  // It must not inherit our blocked and ignored signals, and gets a group to be killed by.
  sigset_t signals;
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  pid_t child = 0;
  const int code = posix_spawnp(&child, command.front().c_str(), &actions, &attributes,
                                as_argument_vector(command).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = code;
  if (code != 0) return fail_errno("cannot start {}", command.front());
  return child;
}

Result<> run_to_end(const std::vector<std::string>& command, std::string_view input,
                    Duration patience, const std::string& folder, const Fd& output,
                    const Fd& errors) {
  const Fd given = TRY(memory_file(input));
  const pid_t child = TRY(spawn(command, folder, given.get(), output.get(), errors.get()));
  const auto process = open_process(child);
  const bool ended = process && wait_readable(process->get(), patience);
  if (!ended) kill(-child, SIGKILL);
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!process) return Failure(process.error());
  if (!ended) return fail("{} did not finish within {}", command.front(), to_string(patience));
  if (status == 0) return {};

  std::array<char, 300> start{};
  const ssize_t length = std::max<ssize_t>(pread(errors.get(), start.data(), start.size(), 0), 0);
  const auto said = trim({start.data(), static_cast<std::size_t>(length)});
  return fail("{} failed{}{}", command.front(), said.empty() ? "" : ": ", said);
}

}  // namespace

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
  const auto timeout = static_cast<int>(std::min<std::int64_t>(patience.milliseconds, INT_MAX));
  return TEMP_FAILURE_RETRY(poll(&wanted, 1, timeout)) > 0;
}

bool wait_until(Duration patience, const std::function<bool()>& is_done) {
  const std::int64_t deadline = monotonic_time().milliseconds + patience.milliseconds;
  for (useconds_t pause = 50; !is_done(); pause = std::min(pause * 2, 20'000U)) {
    if (monotonic_time().milliseconds > deadline) return false;
    usleep(pause);
  }
  return true;
}

Result<> run_program(const std::vector<std::string>& command, std::string_view input,
                     Duration patience, const std::string& folder) {
  const Fd printed = TRY(memory_file(""));
  return run_to_end(command, input, patience, folder, printed, printed);
}

Result<std::string> capture_program(const std::vector<std::string>& command, std::string_view input,
                                    Duration patience, const std::string& folder, Size limit) {
  const Fd output = TRY(memory_file(""));
  TRY(run_to_end(command, input, patience, folder, output, TRY(memory_file(""))));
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
