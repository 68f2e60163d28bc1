// Assertions of every kind, held against any policy. That is all that a guard needs: `if read "/x"`
// is true unless `assert never read "/x"` can be proved.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

// An error at each of `claims` that is false of `subject`, whose first note is at the rule that
// makes it so. `subject` is `job` or one of its verifiers. A guard is true if any of those grants
// what it names.
Diagnostics refute_assertions(const Policy& subject, const Assertions& claims, const Policy& job);

// The assertions on paths that the proofs rest on, and that a link of the host could make untrue.
std::vector<PathAssertion> relied_on_paths(const Policy& policy);

}  // namespace policyc::compiler
