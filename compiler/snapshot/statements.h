// A policy's meaning as statements of the policy language. Each stands on its own, so that their
// order means nothing:
//
//   limits { memory = 256MiB }
//   syscalls { allow ioctl if request == TCGETS }
#pragma once

#include <set>
#include <string>

#include "compiler/model/policy.h"

namespace policyc::compiler {

// What the language cannot say of a statement.
inline constexpr std::string_view default_mark = "default";
inline constexpr std::string_view final_mark = "final";        // a bound, and not the value
inline constexpr std::string_view standard_mark = "standard";  // a mount that gives way to others

struct MeaningStatement {
  std::string verifier;  // empty for the job
  int section = 0;
  std::string text;
  std::string mark{};  // one of the above, an architecture's name, or empty
  auto operator<=>(const MeaningStatement&) const = default;
};

// For a job, a setting that is written with its default value means the same as one that is not.
// For a ceiling it does not.
enum class Defaults : std::uint8_t { by_value, if_unwritten };

std::set<MeaningStatement> statements_of(const Policy& policy, Defaults defaults);

}  // namespace policyc::compiler
