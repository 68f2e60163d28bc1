// Exact answers about a policy's syscalls, on every architecture.
#pragma once

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

// Proves the syscall assertions, and finds clashing errnos, dangerous grants that lack a reason,
// refusals that a flag steps round, and a `run` program that could not be started.
Diagnostics analyse_syscalls(const Policy& policy);
// The same, with a solver that other analyses share.
Diagnostics analyse_syscalls(const Policy& policy, Solver& solver);
// Only the part that bears on the assertions.
Diagnostics check_syscall_assertions(const Policy& policy);

}  // namespace policyc::compiler
