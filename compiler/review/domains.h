// Each domain answers one question: what does `after` grant that `before` does not? Narrowings are
// the same question with the sides swapped, and a ceiling is a `before` whose defaults do not bind.
#pragma once

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/policy.h"
#include "compiler/review/change.h"

namespace policyc::compiler {

struct Sides {
  const Policy& before;
  const Policy& after;
  Solver& solver;
  bool is_ceiling = false;
  bool is_swapped = false;  // to find narrowings

  // Does a setting of `before` that has this origin bound `after`?
  [[nodiscard]] bool binds(const Origin& origin) const {
    return binds_unwritten() || origin.is_written();
  }
  [[nodiscard]] bool binds_unwritten() const {
    return !is_ceiling || before.unwritten.value == Unwritten::bound;
  }
};

// The line of a setting, or of its block if it is a default.
inline Origin written_or(const Origin& setting, const Origin& block) {
  return setting.is_written() ? setting : block;
}

// Ignores spacing and the order of keys.
bool is_same_json(const std::string& one, const std::string& other);
// Each file's name and the start of its digest.
std::string code_text(const std::vector<FrozenFile>& code);

Changes wider_syscalls(const Sides& sides);
Changes wider_paths(const Sides& sides);
Changes wider_scratch(const Sides& sides);
Changes wider_programs(const Sides& sides);
Changes wider_code(const Sides& sides);
Changes wider_environment(const Sides& sides);
Changes wider_settings(const Sides& sides);
Changes wider_limits(const Sides& sides);
Changes wider_network(const Sides& plain);
Changes wider_secrets(const Sides& sides);
Changes wider_fetches(const Sides& plain);
Changes wider_inputs(const Sides& sides);
Changes wider_outputs(const Sides& sides);
Changes wider_layers(const Sides& sides);
Changes wider_approval(const Sides& sides);
Changes wider_session(const Sides& sides);
Changes wider_postconditions(const Sides& sides);
Changes wider_verifiers(const Sides& sides);
Changes removed_assertions(const Sides& sides);
Changes wider_frozen(const Sides& sides);

// The domains that describe a sandbox, which are all that a verifier's policy has.
Changes wider_sandbox(const Sides& sides);

// What `before` gives a job in /in and `after` does not, or not all of.
Changes withheld_inputs(const Sides& sides);

// `reversed` are the widenings with the sides swapped. A value that was replaced by an unrelated
// one shows in both directions, and counts only as a widening.
Changes narrowings_beside(const Changes& widenings, Changes reversed);

// Differences that grant and remove nothing.
Changes neutral_syscalls(const Sides& sides);
Changes neutral_paths(const Sides& sides);
Changes neutral_settings(const Sides& sides);
Changes neutral_network(const Sides& sides);
Changes neutral_secrets(const Sides& sides);
Changes neutral_session(const Sides& sides);
Changes neutral_verifiers(const Sides& sides);

}  // namespace policyc::compiler
