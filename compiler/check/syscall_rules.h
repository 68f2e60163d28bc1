// The rules of `syscalls`, and the conditions on a call's arguments.
#pragma once

#include <array>

#include "compiler/check/checker.h"
#include "compiler/check/draft.h"
#include "compiler/model/kernel_reading.h"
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

// The calls that `names` and an optional condition describe, on each architecture.
CallSet check_calls(const Site& site, const Expression& names,
                    const std::optional<Expression>& condition, Sense sense);

void add_syscall_rule(const Site& site, const Statement& statement, Effect effect);
template <Effect Kind>
void add_syscall_rule(const Site& site, const Statement& statement) {
  add_syscall_rule(site, statement, Kind);
}

}  // namespace policyc::compiler
