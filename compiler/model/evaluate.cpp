#include "compiler/model/evaluate.h"

#include <algorithm>
#include <cerrno>

#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

bool passes(const ArgumentTest& test, const SyscallArguments& arguments) {
  const std::uint64_t seen = arguments[test.position] & low_bits(test.bits) & test.mask;
  if (!test.is_signed) return compare(seen, test.comparison, test.value);
  return compare(sign_extended(seen, test.bits), test.comparison,
                 sign_extended(test.value, test.bits));
}

bool is_foreign(Architecture architecture, const SyscallData& call) {
  if (call.audit_architecture != audit_value(architecture)) return true;
  return architecture == Architecture::x86_64 && call.number >= first_x32_number &&
         call.number != no_syscall;
}

bool matches(const std::vector<CallMatch>& calls, const SyscallData& call) {
  return std::any_of(calls.begin(), calls.end(), [&](const CallMatch& match) {
    return match.number == call.number && holds(match.condition, call.arguments);
  });
}

}  // namespace

int strength_of(const SyscallRule& rule) {
  // Denials that are written apart can meet in a call that has two spellings. The larger errno
  // then wins, so that the order of the rules still does not matter.
  constexpr int errno_limit = 4096;
  return (errno_limit * static_cast<int>(rule.effect)) +
         static_cast<int>(rule.error_number.value_or(0));
}

Action action_of(const SyscallRule& rule) {
  return {rule.effect, rule.effect == Effect::deny ? rule.error_number.value_or(EPERM) : 0};
}

bool holds(const Condition& condition, const SyscallArguments& arguments) {
  const auto& operands = condition.operands;
  const auto operand_holds = [&](const Condition& operand) { return holds(operand, arguments); };
  switch (condition.kind) {
    case Condition::Kind::all_of:
      return std::all_of(operands.begin(), operands.end(), operand_holds);
    case Condition::Kind::any_of:
      return std::any_of(operands.begin(), operands.end(), operand_holds);
    case Condition::Kind::negation:
      return !operand_holds(operands.front());
    case Condition::Kind::test:
      return passes(condition.test, arguments);
  }
  broken_invariant("an unknown kind of condition");
}

Decision evaluate(const SyscallRules& rules, Architecture architecture, const SyscallData& call) {
  if (is_foreign(architecture, call)) return {{Effect::kill}, DecisionCause::foreign_entry};
  if (find_syscall(architecture, call.number) == nullptr) {
    return {{Effect::deny, ENOSYS}, DecisionCause::unknown_number};
  }
  const SyscallRule* strongest = nullptr;
  for (const SyscallRule& rule : rules.rules) {
    if (!matches(rule.calls[architecture], call)) continue;
    if (strongest == nullptr || strength_of(rule) > strength_of(*strongest)) strongest = &rule;
  }
  if (strongest == nullptr) return {rules.default_action.value, DecisionCause::by_default};
  return {action_of(*strongest), DecisionCause::rule, strongest};
}

std::map<SyscallNumber, CallRules> rules_by_call(const SyscallRules& rules,
                                                 Architecture architecture) {
  std::map<SyscallNumber, CallRules> by_call;
  for (const SyscallRule& rule : rules.rules) {
    for (const CallMatch& match : rule.calls[architecture]) {
      by_call[match.number].push_back({&rule, &match.condition});
    }
  }
  for (auto& [number, call_rules] : by_call) {
    std::stable_sort(call_rules.begin(), call_rules.end(), [](CallRule left, CallRule right) {
      return strength_of(*left.rule) > strength_of(*right.rule);
    });
  }
  return by_call;
}

}  // namespace policyc::compiler
