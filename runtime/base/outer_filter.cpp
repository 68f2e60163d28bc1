#include "runtime/base/outer_filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "runtime/base/seccomp.h"

namespace policyc {
namespace {

// The C library has a substitute for each of these.
constexpr auto replaceable_calls =
    std::to_array<std::uint32_t>({SYS_clone3, SYS_faccessat2, SYS_statx, SYS_epoll_pwait2});

struct NeededCall {
  std::uint32_t number;
  std::string_view name;
};

constexpr auto needed_calls = std::to_array<NeededCall>({
    {SYS_openat2, "openat2"},
    {SYS_close_range, "close_range"},
    {SYS_pidfd_open, "pidfd_open"},
    {SYS_pidfd_send_signal, "pidfd_send_signal"},
});

bool is_filtered() { return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER; }

// The kernel rejects these arguments for each of the calls, and never with EPERM or ENOSYS.
int answer_to(std::uint32_t call) {
  return syscall(call, -1L, -1L, -1L, -1L, -1L, -1L) < 0 ? errno : 0;
}

bool is_forbidden(std::uint32_t call) {
  const int answer = answer_to(call);
  return answer == EPERM || answer == EACCES;
}

Failure refused(std::string_view call) {
  return fail(
      "a seccomp filter around this process refuses the system call {}; update the container's "
      "runtime, or allow the call in its seccomp profile",
      call);
}

}  // namespace

void adapt_to_outer_filter() {
  // Another kind of filter may kill us for a call that we would never have made, so the others are
  // tried only under one that has answered clone3 in this way.
  if (!is_filtered() || !is_forbidden(SYS_clone3)) return;
  constexpr BpfInstruction allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  BpfProgram filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, host_audit_architecture, 1, 0), allow,
                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const std::uint32_t call : replaceable_calls) {
    if (!is_forbidden(call)) continue;
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS));
  }
  filter.push_back(allow);
  // Of two filters that both answer with an errno, the kernel takes the later one's.
  // Set-user-id programs, which host.json may name, are given up only if the kernel insists.
  if (load_seccomp_filter(filter) != 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
    load_seccomp_filter(filter);
}

Result<> check_needed_calls() {
  if (!is_filtered()) return {};
  // If that answer could not be changed, no thread would start.
  if (is_forbidden(SYS_clone3)) return refused("clone3");
  for (const auto& [number, name] : needed_calls) {
    if (is_forbidden(number) || answer_to(number) == ENOSYS) return refused(name);
  }
  return {};
}

}  // namespace policyc
