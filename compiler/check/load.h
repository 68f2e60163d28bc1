// From a policy file to its meaning: the whole front end in one call.
#pragma once

#include <optional>
#include <string>

#include "compiler/check/read_root.h"
#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/sources.h"
#include "compiler/model/policy.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

struct LoadedPolicy {
  Sources sources;
  Diagnostics diagnostics;  // in the order of their places
  // Empty when there are errors, and for a library: a file of constants and profiles only.
  std::optional<Policy> policy;
};

// Fails only if `path` itself cannot be read. Everything else, a ReadRefusal too, is a diagnostic.
Result<LoadedPolicy> load_policy(const std::string& path, const FileReader& reader);

}  // namespace policyc::compiler
