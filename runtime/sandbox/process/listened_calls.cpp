#include "runtime/sandbox/process/listened_calls.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstddef>

namespace policyc::sandbox {
namespace {

constexpr std::size_t path_length_limit = 1024;  // no policy can name a longer one

struct PathCall {
  std::uint32_t number;
  std::uint8_t position;
  std::string_view use;  // if empty, open's flags follow the path
};

constexpr PathCall path_calls[] = {
#ifdef SYS_open
    {SYS_open, 0, ""},          {SYS_stat, 0, "examine"},      {SYS_lstat, 0, "examine"},
    {SYS_access, 0, "examine"},
#endif
    {SYS_openat, 1, ""},        {SYS_openat2, 1, "read"},      {SYS_newfstatat, 1, "examine"},
    {SYS_statx, 1, "examine"},  {SYS_faccessat, 1, "examine"}, {SYS_faccessat2, 1, "examine"},
    {SYS_chdir, 0, "list"},     {SYS_execve, 0, "execute"},
};

std::string_view use_of(const PathCall& known, const SyscallArguments& arguments) {
  if (!known.use.empty()) return known.use;
  const std::uint64_t flags = arguments.at(known.position + 1U);
  if ((flags & (O_WRONLY | O_RDWR)) != 0) return "write";
  if ((flags & O_PATH) != 0) return "examine";
  return (flags & O_DIRECTORY) != 0 ? "list" : "read";
}

std::string path_at(std::uint32_t process, std::uint64_t address) {
  std::string path(path_length_limit + 1, '\0');
  const iovec ours{path.data(), path.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process
  const iovec theirs{reinterpret_cast<void*>(address), path.size()};
  const ssize_t length = process_vm_readv(static_cast<pid_t>(process), &ours, 1, &theirs, 1, 0);
  const std::size_t end = path.find('\0');
  return length > 0 && end < static_cast<std::size_t>(length) ? path.substr(0, end) : "";
}

}  // namespace

BpfProgram handing_over_paths(const char* first_program) {
  const auto first = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(first_program));
  // Every way through this either hands the call over or goes on to the bundle's filter.
  BpfProgram front{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, audit_value(host_architecture()), 0, 0),
                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const PathCall& known : path_calls) {
    if (known.number == SYS_execve) continue;
    front.insert(front.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, known.number, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)});
  }
  front.insert(front.end(), {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 0, 3),
                             BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[0])),
                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 1, 0),
                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)});
  front[1].if_false = static_cast<std::uint8_t>(front.size() - 2);
  return front;
}

std::optional<PathTried> path_in(const seccomp_notif& notice, const SyscallData& call) {
  const auto* known =
      std::ranges::find(path_calls, static_cast<std::uint32_t>(call.number), &PathCall::number);
  if (known == std::end(path_calls)) return std::nullopt;
  return PathTried{path_at(notice.pid, call.arguments.at(known->position)),
                   use_of(*known, call.arguments)};
}

}  // namespace policyc::sandbox
