// "Is there a call for which this holds?", answered exactly.
#pragma once

#include <memory>
#include <optional>

#include "compiler/model/syscall_rules.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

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
