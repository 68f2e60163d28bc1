// Syscall rules that are legal, but do not do what they seem to.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

Diagnostics lint_syscalls(const Policy& policy);

}  // namespace policyc::compiler
