#include "compiler/analysis/syscalls/formulas.h"

#include <utility>

#include "compiler/model/evaluate.h"

namespace policyc::compiler {
namespace {

using Kind = Condition::Kind;

Condition combine(Kind kind, std::vector<Condition> operands) {
  Condition combined{.kind = kind};
  for (Condition& operand : operands) {
    const bool is_constant = operand.kind != Kind::test && operand.operands.empty();
    if (is_constant && operand.kind != kind) return std::move(operand);
    if (!is_constant) combined.operands.push_back(std::move(operand));
  }
  return combined;
}

}  // namespace

Condition all_of(std::vector<Condition> operands) {
  return combine(Kind::all_of, std::move(operands));
}

Condition any_of(std::vector<Condition> operands) {
  return combine(Kind::any_of, std::move(operands));
}

Condition negation(Condition operand) {
  if (operand.kind != Kind::test && operand.operands.empty()) {
    return {.kind = operand.kind == Kind::all_of ? Kind::any_of : Kind::all_of};
  }
  Condition negated{.kind = Kind::negation};
  negated.operands.push_back(std::move(operand));
  return negated;
}

Condition matched_by(const CallRules& rules,
                     const std::function<bool(const SyscallRule&)>& chosen) {
  std::vector<Condition> conditions;
  for (const auto [rule, condition] : rules) {
    if (chosen(*rule)) conditions.push_back(*condition);
  }
  return any_of(std::move(conditions));
}

Condition refused_by_rule(const CallRules& rules) {
  return matched_by(rules, [](const SyscallRule& rule) { return !lets_through(rule.effect); });
}

Condition permitted(const CallRules& rules, Action default_action) {
  Condition unrefused = negation(refused_by_rule(rules));
  if (lets_through(default_action.effect)) return unrefused;
  return all_of({std::move(unrefused), matched_by(rules, [](const SyscallRule& rule) {
                   return lets_through(rule.effect);
                 })});
}

}  // namespace policyc::compiler
