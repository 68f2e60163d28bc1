#include "runtime/probe/probe.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>

#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::probe {
namespace {

// A later mount covers an earlier one at its place or beneath it.
bool is_mounted_executable(const std::string& path) {
  const std::string real = real_path(path).value_or(path);
  FILE* mounts = setmntent("/proc/self/mounts", "r");
  if (mounts == nullptr) return false;
  bool is_executable = false;
  std::size_t longest = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  while (const mntent* mount = getmntent(mounts)) {
    const std::string_view place = mount->mnt_dir;
    if (place.size() < longest || !is_within(real, place)) continue;
    longest = place.size();
    is_executable = hasmntopt(mount, "noexec") == nullptr;
  }
  endmntent(mounts);
  return is_executable;
}

// Opening a device or a FIFO can itself do something, so those are only asked about.
PathSighting look_at(const std::string& path) {
  PathSighting seen{path};
  struct stat status{};
  while (stat(seen.path.c_str(), &status) != 0 && seen.path != "/") {
    if (seen.error.empty()) seen.error = std::strerror(errno);
    seen.path = parent_path(seen.path);
  }
  const char* name = seen.path.c_str();
  const bool is_file = S_ISREG(status.st_mode);
  seen.can_write =
      is_file ? open_file(seen.path, O_WRONLY | O_NONBLOCK).has_value() : access(name, W_OK) == 0;
  if (!is_file && !S_ISDIR(status.st_mode)) {
    seen.can_read = access(name, R_OK) == 0;
    return seen;
  }
  const bool is_program = is_file && (status.st_mode & S_IXOTH) != 0;
  seen.can_execute = is_mounted_executable(seen.path) && (!is_program || access(name, X_OK) == 0);
  const auto opened = open_file(seen.path, O_RDONLY | O_NONBLOCK);
  seen.can_read = opened.has_value();
  if (!opened) {
    if (seen.error.empty()) seen.error = std::strerror(opened.error().system_code);
  } else if (char first = 0; is_file) {
    seen.is_empty = read_some(opened->get(), &first, 1) == 0U;
  } else {
    seen.is_empty = list_folder(opened->get()) == std::vector<std::string>();
  }
  return seen;
}

// The errno, or 0 if the call succeeded.
int make_call(long number, const SyscallArguments& given) {
  return syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]) < 0 ? errno
                                                                                         : 0;
}

int try_call(const std::vector<std::uint32_t>& halves, bool sees_outer_filters) {
  SyscallArguments arguments{};
  for (std::size_t position = 0; position < arguments.size(); ++position) {
    arguments.at(position) =
        (std::uint64_t{halves.at(1 + (2 * position))} << 32) | halves.at(2 + (2 * position));
  }
  const int error = make_call(halves.front(), with_mark(arguments, CallMark::dry));
  if (error != let_through_errno || !sees_outer_filters) return error;
  const int outer = make_call(halves.front(), with_mark(arguments, CallMark::yielding));
  return outer == ENOSYS ? error : outer;
}

// A mark stays in its register, so from the first one on, each call sets all six arguments.
void print_unmarked(std::string_view text) {
  syscall(SYS_write, STDOUT_FILENO, text.data(), text.size(), 0L, 0L, 0L);
}

}  // namespace

Result<> run_probe() {
  const auto task = TRY(decode_text<ProbeTask>(TRY(read_all(STDIN_FILENO, mebibytes(64)))));
  for (const std::string& path : task.paths)
    TRY(write_all(STDOUT_FILENO, canonical_json(encode(look_at(path))) + "\n"));
  if (task.calls.empty()) return {};
  // Without the filter, each call would really be made.
  if (make_call(SYS_getpid, with_mark({}, CallMark::canary)) != let_through_errno)
    return fail("the sandbox has not loaded the policy's syscall filter");
  for (const std::vector<std::uint32_t>& call : task.calls) {
    std::array<char, 16> line{};
    char* end =
        std::to_chars(line.begin(), line.end() - 1, try_call(call, task.sees_outer_filters)).ptr;
    *end = '\n';
    print_unmarked({line.data(), end + 1});
  }
  syscall(SYS_exit_group, 0L, 0L, 0L, 0L, 0L, 0L);
  return fail("the probe could not end");
}

}  // namespace policyc::probe
