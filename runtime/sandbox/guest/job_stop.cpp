#include "runtime/sandbox/guest/job_stop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <tuple>

#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr std::string_view output_folder = "/out/";
constexpr std::string_view input_folder = "/in/";
constexpr std::string_view lost_name = " (deleted)";
constexpr Size proc_file_limit = mebibytes(64);
// So that a job that is busy forking cannot hold back its TERM.
constexpr int events_in_a_turn = 64;

using Paths = std::set<std::string>;

// A process or a descriptor that has gone in the meantime is writing nothing.
bool has_gone(const Error& error) {
  return error.system_code == ENOENT || error.system_code == ESRCH;
}

Result<std::string> read_at(int folder, const std::string& name) {
  return read_all(TRY(open_at(folder, name, O_RDONLY)).get(), proc_file_limit);
}

// What a job changes in a writable input may leave too, as a patch.
bool may_be_exported(std::string_view path) {
  return path.starts_with(output_folder) ||
         (path.starts_with(input_folder) && !path.ends_with(lost_name));
}

Result<> add_if_written(int thread, const std::string& descriptor, Paths& paths) {
  const std::string path = TRY(read_link(thread, "fd/" + descriptor));
  if (!may_be_exported(path)) return {};
  const std::string about = TRY(read_at(thread, "fdinfo/" + descriptor));
  constexpr std::string_view label = "flags:\t";
  unsigned flags = O_WRONLY;
  if (const std::size_t place = about.find(label); place != std::string::npos)
    std::from_chars(about.data() + place + label.size(), about.data() + about.size(), flags, 8);
  if ((flags & O_ACCMODE) == O_RDONLY) return {};
  struct stat status{};
  if (path.ends_with(lost_name) &&
      (fstatat(thread, ("fd/" + descriptor).c_str(), &status, 0) != 0 || status.st_nlink > 0)) {
    return fail("the file has another name now");
  }
  paths.insert(path);
  return {};
}

// A line of `maps` reads "7f00-7f10 rw-s 00000000 00:2a 3    /out/table".
Result<> add_mapped(int thread, Paths& paths) {
  const std::string maps = TRY(read_at(thread, "maps"));
  for (const std::string_view line : split(maps, '\n')) {
    const std::string_view path = line.substr(std::min(line.find('/'), line.size()));
    if (!may_be_exported(path)) continue;
    const std::string_view rights = line.substr(line.find(' ') + 1, 4);
    if (!rights.contains('w') || !rights.contains('s')) continue;
    if (path.ends_with(lost_name)) return fail("the file may have another name now");
    paths.emplace(path);
  }
  return {};
}

Result<> add_written_by_thread(int process, const std::string& name, Paths& paths) {
  const Fd thread = TRY(open_at(process, "task/" + name, O_RDONLY | O_DIRECTORY));
  const Fd table = TRY(open_at(thread.get(), "fd", O_RDONLY | O_DIRECTORY));
  for (const std::string& descriptor : TRY(list_folder(table.get()))) {
    auto added = add_if_written(thread.get(), descriptor, paths);
    if (!added && !has_gone(added.error())) return added;
  }
  return add_mapped(thread.get(), paths);
}

// /proc hides a process that has made itself undumpable, so its list gives only a bound.
std::uint64_t highest_pid(int proc) {
  const std::string load = read_at(proc, "loadavg").value_or("");
  std::uint64_t highest = parse_unsigned(trim(split(load, ' ').back())).value_or(0);
  for (const std::string& name : list_folder(proc).value_or(std::vector<std::string>{}))
    highest = std::max(highest, parse_unsigned(name).value_or(0));
  return highest;
}

Result<> report_survivors(const GuestChannel& channel, int proc) {
  const auto report_unknown = [&] { return channel.send(GuestSignal::survivor, 1, "(unknown)"); };
  if (proc < 0) return kill(-1, 0) == 0 ? report_unknown() : Result<>();
  Paths paths;
  for (auto number = static_cast<pid_t>(highest_pid(proc)); number > 1; --number) {
    if (tgkill(number, number, 0) != 0) continue;
    const auto process = open_at(proc, std::to_string(number), O_RDONLY | O_DIRECTORY);
    if (!process && tgkill(number, number, 0) == 0) TRY(report_unknown());
    if (!process || is_zombie(process->get())) continue;
    const auto examined = add_written(process->get(), paths);
    TRY(channel.send(GuestSignal::survivor, examined || has_gone(examined.error()) ? 0 : 1,
                     command_of(process->get())));
  }
  for (const std::string& path : paths) {
    const std::size_t start = path.starts_with(output_folder) ? output_folder.size() : 0;
    TRY(channel.send(GuestSignal::open_output, 0, path.substr(start)));
  }
  return {};
}

Result<> obey(const GuestChannel& channel, int proc, JobClock& clock) {
  const GuestMessage message = TRY(channel.receive());
  if (message.kind == GuestSignal::begin) {
    clock.begin();
    return {};
  }
  if (message.kind == GuestSignal::terminate) {
    kill(-1, SIGTERM);
    kill(-1, SIGCONT);
    return {};
  }
  if (message.kind != GuestSignal::clear) return fail("the supervisor sent a message out of turn");
  if (message.value != 0) {
    kill(-1, SIGSTOP);
    TRY(report_survivors(channel, proc));
  }
  kill(-1, SIGKILL);
  return {};
}

}  // namespace

std::string command_of(int process) {
  std::array<char, 256> start{};
  const auto file = open_at(process, "cmdline", O_RDONLY);
  const std::size_t length =
      file ? read_some(file->get(), start.data(), start.size()).value_or(0) : 0;
  std::ranges::replace(start, '\0', ' ');
  const std::string_view command = trim({start.data(), length});
  return std::string(command.empty() ? trim(read_at(process, "comm").value_or("")) : command);
}

// Its first thread may have ended while others go on.
bool is_zombie(int process) {
  const std::string status = read_at(process, "status").value_or("");
  return status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n");
}

// Threads share their files, so it is enough to ask the first and one other.
Result<> add_written(int process, Paths& paths) {
  const Fd folder = TRY(open_at(process, "task", O_RDONLY | O_DIRECTORY));
  std::vector<std::string> threads = TRY(list_folder(folder.get()));
  threads.resize(std::min<std::size_t>(threads.size(), 2));
  for (const std::string& thread : threads) {
    auto added = add_written_by_thread(process, thread, paths);
    if (!added && !has_gone(added.error())) return added;
  }
  return {};
}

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

Result<bool> follow_job(const GuestChannel& host, int children, int proc, JobClock& clock,
                        const ChildHandler& handle) {
  // As from `waitpid`: zero if nothing has happened, and negative if no process is left.
  for (pid_t thread = 0; thread >= 0;) {
    if (clock.has_run_out()) return false;
    std::array<pollfd, 2> watched{{{host.descriptor(), POLLIN, 0}, {children, POLLIN, 0}}};
    // A job that may call prlimit can make this fail, and then it ends.
    if (poll(watched.data(), watched.size(), thread == 0 ? 200 : 0) < 0 && errno != EINTR)
      return fail_errno("cannot wait");
    if (watched[0].revents != 0) TRY(obey(host, proc, clock));
    signalfd_siginfo unused{};
    if (watched[1].revents != 0) std::ignore = read(children, &unused, sizeof unused);
    for (int taken = 0; taken < events_in_a_turn; ++taken) {
      int status = 0;
      thread = waitpid(-1, &status, WNOHANG | __WALL);
      if (thread <= 0) break;
      TRY(handle(thread, status));
    }
  }
  return true;
}

}  // namespace policyc::sandbox
