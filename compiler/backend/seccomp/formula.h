// Conditions in the form that compiles best: no negations, no signs, and one set of values in
// place of neighbouring tests of one argument.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "compiler/model/syscall_rules.h"

namespace policyc::compiler {

// The masked argument that a test looks at.
struct Subject {
  std::uint8_t position = 0;
  std::uint64_t mask = 0;
  auto operator<=>(const Subject&) const = default;
};

// Unsigned and inclusive.
struct ValueRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  auto operator<=>(const ValueRange&) const = default;
};

// Ascending, and no two touch.
using ValueSet = std::vector<ValueRange>;

struct Formula {
  enum class Kind : std::uint8_t { all_of, any_of, member };
  Kind kind = Kind::all_of;
  Subject subject{};
  ValueSet values{};
  std::vector<Formula> operands{};
};

Formula to_formula(const Condition& condition);
Formula either(std::vector<Formula> operands);

}  // namespace policyc::compiler
