// Grants that end: `because "…" until 2027-03-31`.
#pragma once

#include <functional>

#include "compiler/check/draft.h"

namespace policyc::compiler {

void add_ending(const Site& site, const Statement& statement);

// By the checker's `as_of`.
bool has_ended(const Checker& checker, const Statement& statement);
// A block cannot stand without its `host` or its `url`, so it ends with that line.
bool loses_required_setting(const Checker& checker, const Statement& block, Block kind);

// Fills in `policy.later`. `check_again` gives the policy as of the checker's `as_of`.
void add_later_policies(Checker& checker, Policy& policy,
                        const std::function<std::optional<Policy>()>& check_again);

}  // namespace policyc::compiler
