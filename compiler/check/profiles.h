// Expanding `use`.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

inline constexpr std::size_t use_depth_limit = 64;
inline constexpr std::uint64_t unfolded_use_limit = 100'000;

// The module's policy, with every profile that it uses.
Draft expand_policy(Checker& checker, Module& module);
// Checks the profiles outside std that nothing has used, with their defaults.
void check_remaining_profiles(Checker& checker);

}  // namespace policyc::compiler
