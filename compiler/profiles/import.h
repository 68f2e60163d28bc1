// A Docker, Podman or OCI seccomp profile as the text of a policy.
#pragma once

#include <string>
#include <string_view>

#include "compiler/profiles/profile.h"
#include "runtime/base/units.h"

namespace policyc::compiler {

inline constexpr Size profile_size_limit = mebibytes(1);

struct ImportedPolicy {
  std::string text;
  Warnings warnings;  // they may quote the profile
};

// `file_name` gives the policy its name and purpose.
Result<ImportedPolicy> import_profile(std::string_view text, std::string_view file_name,
                                      const Container& container);

}  // namespace policyc::compiler
