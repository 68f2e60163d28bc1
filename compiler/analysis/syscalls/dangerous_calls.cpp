#include "compiler/analysis/syscalls/dangerous_calls.h"

#include <linux/seccomp.h>

#include <initializer_list>

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/kernel_reading.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

using Names = std::initializer_list<std::string_view>;

// Builds conditions on one syscall's arguments.
struct Call {
  Architecture architecture;
  const Syscall& syscall;

  [[nodiscard]] Condition masked_equals(std::string_view name, std::uint64_t mask,
                                        std::uint64_t value) const {
    for (const SyscallArgument& argument : syscall.arguments) {
      if (argument.name != name) continue;
      return {Condition::Kind::test,
              {argument.position, argument.bits, argument.is_signed, mask & low_bits(argument.bits),
               Comparison::equal, value}};
    }
    broken_invariant("a danger names an unknown argument");
  }

  [[nodiscard]] Condition is_one_of(std::string_view argument, Names constants) const {
    std::vector<Condition> tests;
    for (const auto name : constants)
      tests.push_back(masked_equals(argument, ~0ULL, constant_bits(architecture, name)));
    return any_of(std::move(tests));
  }

  [[nodiscard]] Condition has_any_of(std::string_view argument, Names flags) const {
    std::uint64_t mask = 0;
    for (const auto name : flags) mask |= constant_bits(architecture, name);
    return negation(masked_equals(argument, mask, 0));
  }
};

Condition whatever_the_arguments(const Call& /*call*/) { return {}; }

// CLONE_NEWTIME is missing because clone reads that bit as part of the exit signal.
Condition makes_namespace(const Call& call) {
  return call.has_any_of("flags", {"CLONE_NEWNS", "CLONE_NEWCGROUP", "CLONE_NEWUTS", "CLONE_NEWIPC",
                                   "CLONE_NEWUSER", "CLONE_NEWPID", "CLONE_NEWNET"});
}

Condition seccomp_loads_filter(const Call& call) {
  return call.is_one_of("operation", {"SECCOMP_SET_MODE_FILTER"});
}

Condition prctl_loads_filter(const Call& call) {
  return all_of({call.is_one_of("option", {"PR_SET_SECCOMP"}),
                 {Condition::Kind::test, {.position = 1, .value = SECCOMP_MODE_FILTER}}});
}

Condition injects_input(const Call& call) {
  return call.is_one_of("request", {"TIOCSTI", "TIOCLINUX"});
}

// AF_INET with SOCK_PACKET needs no reason. It takes a capability, which no job has.
Condition opens_packet_socket(const Call& call) { return call.is_one_of("domain", {"AF_PACKET"}); }

Condition opens_unusual_socket(const Call& call) {
  return negation(any_of({call.is_one_of("domain", {"AF_UNIX", "AF_INET", "AF_INET6"}),
                          all_of({call.is_one_of("domain", {"AF_NETLINK"}),
                                  call.is_one_of("protocol", {"NETLINK_ROUTE"})})}));
}

struct Danger {
  std::string_view calls;
  std::string_view danger;
  Condition (*when)(const Call&) = whatever_the_arguments;
  std::string_view remedy{};
};

constexpr std::string_view usual_sockets =
    "if domain in [AF_UNIX, AF_INET, AF_INET6] and (type & 0xf) in [SOCK_STREAM, SOCK_DGRAM] and "
    "protocol in [0, IPPROTO_TCP, IPPROTO_UDP]";

constexpr Danger dangers[] = {
    {"ptrace process_vm_readv process_vm_writev pidfd_getfd", "reaches into other processes"},
    {"bpf", "loads programs into the kernel"},
    {"io_uring_setup io_uring_enter io_uring_register", "does work that no syscall filter sees"},
    {"userfaultfd", "can stall the kernel at a chosen moment, as exploits do"},
    {"perf_event_open", "exposes the kernel's performance counters"},
    {"keyctl add_key request_key", "uses the kernel's keyrings"},
    {"init_module finit_module delete_module kexec_load kexec_file_load",
     "changes the running kernel"},
    {"mount umount2 pivot_root mount_setattr move_mount open_tree open_tree_attr fsopen fsconfig "
     "fsmount fspick",
     "changes what is mounted"},
    {"setns unshare", "changes the job's namespaces"},
    {"clone", "makes a new namespace", makes_namespace,
     "if (flags & (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | "
     "CLONE_NEWPID | CLONE_NEWNET)) == 0"},
    {"clone3", "hides its namespace flags from the filter", whatever_the_arguments,
     "deny clone3 with ENOSYS"},
    {"open_by_handle_at", "opens files without passing through the mounts"},
    {"seccomp", "loads a filter that can hide denied calls from the record", seccomp_loads_filter,
     "deny seccomp if operation == SECCOMP_SET_MODE_FILTER"},
    {"prctl", "loads a filter that can hide denied calls from the record", prctl_loads_filter,
     "deny prctl if option == PR_SET_SECCOMP"},
    {"ioctl", "types into a terminal", injects_input,
     "deny ioctl if request in [TIOCSTI, TIOCLINUX]"},
    // The next row covers this one, but this gives the clearer example.
    {"socket", "sends and receives raw packets", opens_packet_socket, usual_sockets},
    {"socket socketpair", "reaches a seldom-used part of the kernel", opens_unusual_socket,
     usual_sockets},
};

}  // namespace

std::vector<DangerousCall> dangerous_calls(Architecture architecture) {
  std::vector<DangerousCall> calls;
  for (const Danger& danger : dangers) {
    for (const std::string_view name : split(danger.calls, ' ')) {
      const Syscall* syscall = find_syscall(architecture, name);
      if (syscall == nullptr) broken_invariant("a danger names an unknown syscall");
      calls.push_back(
          {{syscall->number, danger.when({architecture, *syscall})}, danger.danger, danger.remedy});
    }
  }
  return calls;
}

}  // namespace policyc::compiler
