// Questions about one call, as conditions on its arguments, and "is there a call for which this
// holds?", answered exactly.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "compiler/model/evaluate.h"
#include "compiler/model/syscall_rules.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// These fold away operands that always or never hold.
Condition all_of(std::vector<Condition> operands);
Condition any_of(std::vector<Condition> operands);
Condition negation(Condition operand);

// Some rule that `chosen` accepts matches the call.
Condition matched_by(const CallRules& rules, const std::function<bool(const SyscallRule&)>& chosen);
// A `deny` or a `kill` matches the call.
Condition refused_by_rule(const CallRules& rules);
// The call executes.
Condition permitted(const CallRules& rules, Action default_action);

// Arguments for which a formula holds, or nothing when it is proved that there are none.
using Witness = std::optional<SyscallArguments>;

class Z3Search;

// Z3 is started for the first formula that trying cases cannot settle, and then kept.
class Solver {
 public:
  Solver();
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  ~Solver();

  // Fails when the formula is too hard to decide.
  Result<Witness> find_arguments(const Condition& formula);
  [[nodiscard]] bool has_started_z3() const { return z3_ != nullptr; }

 private:
  std::unique_ptr<Z3Search> z3_;
};

}  // namespace policyc::compiler
