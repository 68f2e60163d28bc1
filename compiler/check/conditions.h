// Conditions on a syscall's arguments.
#pragma once

#include "compiler/check/checker.h"
#include "runtime/format/syscalls/syscall_table.h"

namespace policyc {

// None for "in".
std::optional<Comparison> find_comparison(std::string_view sign);

// The result means nothing if an error was reported.
Condition check_condition(Checker& checker, const Scope& scope, const Expression& condition,
                          const Syscall& call, Architecture architecture);

}  // namespace policyc
