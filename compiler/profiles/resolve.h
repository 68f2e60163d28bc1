// A profile's entries, in which order matters, as rules for each call in which it does not.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "compiler/profiles/profile.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {

// All must hold. A test is unsigned. It has the width of the argument at its position.
using Tests = std::vector<ArgumentTest>;

struct Alternative {
  Tests tests;
  std::vector<Tests> unless{};  // the overlapping rules that beat it
};

// Two rules for one call never match the same arguments.
struct ResolvedRule {
  const Syscall* call;
  Action action;
  std::vector<Alternative> alternatives{};  // none if it is unconditional
  std::vector<std::string> comments{};
  std::array<bool, 6> raw{};  // the positions whose tests only arg0…arg5 can spell
  // What takes the place of `alternatives`, if one more flag would step round them.
  std::optional<Condition> masked{};

  [[nodiscard]] Condition condition() const;
};

struct ResolvedProfile {
  Action default_action;
  std::vector<ResolvedRule> rules{};        // by the call's name
  std::vector<std::string> absent_calls{};  // named, but not on this architecture
};

Result<ResolvedProfile> resolve_profile(const Profile& profile, Architecture architecture,
                                        Warnings& warnings);

}  // namespace policyc::compiler
