// Do some postconditions imply another?
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/format/postcondition.h"

namespace policyc::compiler {

struct Counterexample {
  std::string values;  // "exit is 3"; empty if the question could not be decided
  bool certain = false;
  std::vector<std::size_t> premises{};  // those that bear on the goal
};

// Values for which every premise holds and `goal` does not, or nothing if it is proved that there
// are none. Schemas are not consulted.
std::optional<Counterexample> refute(const std::vector<Term>& premises, const Term& goal);

}  // namespace policyc::compiler
