// The meaning of syscall rules, written to be plainly right. Filters are tested against it.
#pragma once

#include <cstdint>

#include "compiler/model/syscall_rules.h"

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

bool holds(const Condition& condition, const SyscallArguments& arguments);

// What happens to `call` in a job on `architecture`.
Decision evaluate(const SyscallRules& rules, Architecture architecture, const SyscallData& call);

}  // namespace policyc::compiler
