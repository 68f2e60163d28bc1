// The rules of `syscalls`.
#pragma once

#include "compiler/check/draft.h"
#include "compiler/model/kernel_reading.h"

namespace policyc::compiler {

// The calls that `names` and an optional condition describe, on each architecture.
CallSet check_calls(const Site& site, const Expression& names,
                    const std::optional<Expression>& condition, Sense sense);

void add_syscall_rule(const Site& site, const Statement& statement, Effect effect);
template <Effect Kind>
void add_syscall_rule(const Site& site, const Statement& statement) {
  add_syscall_rule(site, statement, Kind);
}

}  // namespace policyc::compiler
