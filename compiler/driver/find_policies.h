// The policy files that a path stands for. A file is itself, and a folder must hold a policy.
#pragma once

#include <string>
#include <vector>

#include "compiler/driver/git_revision.h"

namespace policyc::compiler {

struct FoundPolicies {
  std::vector<std::string> files{};
  std::vector<Error> problems{};  // each stands for policies that may be missing from `files`
};

// Every policy that `build` would take by a path beneath the folder. `base` may be null.
FoundPolicies find_policies_to_check(const std::string& path, const RootChoice& choice,
                                     const GitRevision* base);

// Every *.policy beneath the folder, but for those in dot-folders and behind links to folders,
// which often belong to someone else.
FoundPolicies find_policies_to_rewrite(const std::string& path);

}  // namespace policyc::compiler
