// Syscall rules → seccomp BPF. Generation fails only beyond the kernel's 4,096 instructions.
#pragma once

#include <string>

#include "compiler/model/syscall_rules.h"
#include "runtime/base/result.h"
#include "runtime/format/syscall_filter.h"
#include "runtime/rules/syscalls/bpf.h"

namespace policyc::compiler {

// A filter that stands alone: it returns the policy's own actions.
Result<BpfProgram> generate_filter(const SyscallRules& rules, Architecture architecture);

// The filter of a bundle, which leaves every refusal to the supervisor.
Result<SyscallFilter> generate_supervised_filter(const SyscallRules& rules,
                                                 Architecture architecture);

// One line for each instruction, with the names of syscalls and errors.
std::string disassemble(const BpfProgram& program, Architecture architecture);

}  // namespace policyc::compiler
