// The meaning of syscall rules, written to be plainly right. Filters are tested against it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "compiler/model/syscall_rules.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// On x86_64, every number from here up counts as x32, except `no_syscall`.
inline constexpr SyscallNumber first_x32_number{0x4000'0000};
// -1, which a tracer uses to skip a call. It is merely unknown.
inline constexpr SyscallNumber no_syscall{0xffff'ffff};

enum class DecisionCause : std::uint8_t { rule, by_default, unknown_number, foreign_entry };

struct Decision {
  Action action;
  DecisionCause cause = DecisionCause::rule;
  const SyscallRule* rule = nullptr;  // the first of the strongest that match
};

inline bool lets_through(Effect effect) { return effect == Effect::allow || effect == Effect::log; }

// Of two rules that match a call, the stronger decides.
int strength_of(const SyscallRule& rule);
Action action_of(const SyscallRule& rule);

template <typename Number>
bool compare(Number left, Comparison comparison, Number right) {
  switch (comparison) {
    case Comparison::equal:
      return left == right;
    case Comparison::not_equal:
      return left != right;
    case Comparison::less:
      return left < right;
    case Comparison::less_or_equal:
      return left <= right;
    case Comparison::greater:
      return left > right;
    case Comparison::greater_or_equal:
      return left >= right;
  }
  broken_invariant("an unknown comparison");
}

bool holds(const Condition& condition, const SyscallArguments& arguments);

// What happens to `call` in a job on `architecture`.
Decision evaluate(const SyscallRules& rules, Architecture architecture, const SyscallData& call);

struct CallRule {
  const SyscallRule* rule;
  const Condition* condition;
};

// Strongest first, so the first whose condition holds is the one that decides.
using CallRules = std::vector<CallRule>;

// A call that no rule names is absent.
std::map<SyscallNumber, CallRules> rules_by_call(const SyscallRules& rules,
                                                 Architecture architecture);

}  // namespace policyc::compiler
