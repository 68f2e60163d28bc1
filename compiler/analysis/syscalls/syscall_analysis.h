// Exact answers about a policy's syscalls, on every architecture.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc {

// Proves the syscall assertions, and finds clashing errnos, dangerous grants that lack a reason,
// and a `run` program that could not be started.
Diagnostics analyse_syscalls(const Policy& policy);

}  // namespace policyc
