// Conditions on a syscall's arguments.
#pragma once

#include <array>

#include "compiler/check/checker.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {

// Arguments by position, whatever else they are called. These are unsigned.
inline constexpr std::array<std::string_view, 6> raw_argument_names{"arg0", "arg1", "arg2",
                                                                    "arg3", "arg4", "arg5"};

// None for "in".
std::optional<Comparison> find_comparison(std::string_view sign);

// The result means nothing if an error was reported.
Condition check_condition(Checker& checker, const Scope& scope, const Expression& condition,
                          const Syscall& call, Architecture architecture);

}  // namespace policyc::compiler
