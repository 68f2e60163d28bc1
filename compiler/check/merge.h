// Deciding settings.
//
// Instances form a graph by `use`. A proposal is overruled if another comes from an instance that
// uses its own, however indirectly. Those that remain must agree.
//
//   policy ─┬─ a (time = 1s) ── base (time = 9s)     a overrules base, b agrees with a: 1s
//           └─ b (time = 1s)
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

// Reports two different values from one instance.
void propose(const Site& site, BlockDraft& block, const std::string& key, SettingProposal proposal);
// Reports a disagreement that nobody decides. Null if the value is wrong or disputed.
const SettingProposal* decide(Checker& checker, const Draft& draft, std::string_view key,
                              const Proposals& proposals);

}  // namespace policyc::compiler
