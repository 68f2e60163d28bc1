// Syscall rules → seccomp BPF, by way of libseccomp. Its output is to be proved like any other.
#pragma once

#include "compiler/model/syscall_rules.h"
#include "runtime/rules/syscalls/bpf.h"

namespace policyc::compiler {

// A filter that stands alone: it returns the policy's own actions.
Result<BpfProgram> generate_libseccomp_filter(const SyscallRules& rules, Architecture architecture);

// The filter that a bundle loads, which leaves every refusal to the supervisor.
Result<BpfProgram> generate_supervised_libseccomp_filter(const SyscallRules& rules,
                                                         Architecture architecture);

}  // namespace policyc::compiler
