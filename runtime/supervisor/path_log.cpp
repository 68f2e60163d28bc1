#include "runtime/supervisor/path_log.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstddef>

#include "runtime/base/json.h"
#include "runtime/sandbox/job_filters.h"

namespace policyc::supervisor {
namespace {

constexpr std::size_t path_count_limit = 20'000;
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

// Empty if it cannot be read, or is too long.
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

BpfProgram PathLog::filter_front(const char* first_program) {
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

bool PathLog::note_and_continue(int listener, const seccomp_notif& notice,
                                const SyscallData& call) {
  const auto* known =
      std::ranges::find(path_calls, static_cast<std::uint32_t>(call.number), &PathCall::number);
  if (known == std::end(path_calls)) return false;
  std::string path = path_at(notice.pid, call.arguments.at(known->position));
  if (!lets_through(enforced_, call)) return false;

  seccomp_notif_resp response{.id = notice.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  // If the caller had died, its number might have meant another process when the path was read.
  const bool was_waiting = ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
  if (was_waiting && path.starts_with('/') && tried_.size() < path_count_limit)
    tried_.emplace(std::move(path), use_of(*known, call.arguments));
  return true;
}

std::string PathLog::encode() const {
  Json::Array list;
  list.reserve(tried_.size());
  for (const auto& [path, use] : tried_)
    list.emplace_back(Json::Object{{"path", path}, {"use", use}});
  return canonical_json(list);
}

}  // namespace policyc::supervisor
