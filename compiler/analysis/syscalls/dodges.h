// Refusals that a job gets past by adding a flag to the call.
#pragma once

#include <string>
#include <vector>

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/kernel_reading.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

struct Dodge {
  const Origin* origin;  // of the rule or the assertion
  const Syscall* call;
  Result<Witness> arguments;  // that get past it, or why that could not be decided
  std::string remedy;
};

Sense sense_of(Effect effect);

// At most one for each rule and assertion. The search ends at the first that it cannot decide, and
// once it has found a screenful.
std::vector<Dodge> find_dodges(const Policy& policy, Architecture architecture, Solver& solver);

}  // namespace policyc::compiler
