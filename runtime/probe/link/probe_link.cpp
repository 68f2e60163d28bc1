#include "runtime/probe/link/probe_link.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstddef>
#include <utility>

#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc {
namespace {

// Those of the C library's start, and of the probe's own work.
constexpr std::array own_calls{"access",
                               "arch_prctl",
                               "brk",
                               "close",
                               "execve",
                               "exit_group",
                               "faccessat",
                               "faccessat2",
                               "fcntl",
                               "fstat",
                               "futex",
                               "getdents64",
                               "getpid",
                               "getrandom",
                               "lseek",
                               "mmap",
                               "mprotect",
                               "munmap",
                               "newfstatat",
                               "openat",
                               "prlimit64",
                               "read",
                               "readlink",
                               "readlinkat",
                               "rseq",
                               "set_robust_list",
                               "set_tid_address",
                               "uname",
                               "write"};

constexpr BpfInstruction load(std::uint32_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
}
constexpr BpfInstruction answer(std::uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }
constexpr BpfInstruction skip(std::size_t count) {
  return BPF_STMT(BPF_JMP | BPF_JA, static_cast<std::uint32_t>(count));
}
// Skips `if_true` or `if_false` instructions.
constexpr BpfInstruction equals(std::uint32_t value, std::size_t if_true, std::size_t if_false) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, static_cast<std::uint8_t>(if_true),
                  static_cast<std::uint8_t>(if_false));
}

constexpr BpfInstruction load_mark = load(offsetof(seccomp_data, args[5]) + 4);
constexpr BpfInstruction let_through = answer(SECCOMP_RET_ERRNO | let_through_errno);

// Ends where the bundle's filter starts.
BpfProgram passing_own_calls() {
  const BpfProgram on_own_call{load_mark,
                               equals(std::to_underlying(CallMark::dry), 4, 0),
                               equals(std::to_underlying(CallMark::yielding), 3, 0),
                               equals(std::to_underlying(CallMark::canary), 0, 1),
                               let_through,
                               answer(SECCOMP_RET_ALLOW)};
  std::vector<std::uint32_t> numbers;
  for (const char* name : own_calls) {
    if (const Syscall* call = find_syscall(host_architecture(), name))
      numbers.push_back(std::to_underlying(call->number));
  }
  BpfProgram program{
      load(offsetof(seccomp_data, arch)),
      equals(audit_value(host_architecture()), 0, numbers.size() + 2 + on_own_call.size()),
      load(offsetof(seccomp_data, nr))};
  for (std::size_t index = 0; index < numbers.size(); ++index)
    program.push_back(equals(numbers[index], numbers.size() - index, 0));
  program.push_back(skip(on_own_call.size()));
  program.insert(program.end(), on_own_call.begin(), on_own_call.end());
  return program;
}

}  // namespace

SyscallArguments with_mark(SyscallArguments arguments, CallMark mark) {
  arguments[5] = (arguments[5] & UINT32_MAX) | (std::uint64_t{std::to_underlying(mark)} << 32);
  return arguments;
}

Result<BpfProgram> dry_filter(const BpfProgram& loaded) {
  BpfProgram program = passing_own_calls();
  const std::size_t end = program.size() + loaded.size();
  for (const BpfInstruction& step : loaded) {
    const bool allows = step.code == (BPF_RET | BPF_K) &&
                        (step.operand == SECCOMP_RET_ALLOW || step.operand == SECCOMP_RET_LOG);
    program.push_back(allows ? skip(end - program.size() - 1) : step);
  }
  program.insert(program.end(), {load_mark, equals(std::to_underlying(CallMark::dry), 0, 1),
                                 let_through, equals(std::to_underlying(CallMark::yielding), 0, 1),
                                 answer(SECCOMP_RET_TRACE), answer(SECCOMP_RET_ALLOW)});
  if (program.size() > kernel_instruction_limit)
    return fail("the policy's filter leaves no room for the probe's part");
  return program;
}

}  // namespace policyc
