// From a policy file to its meaning: the whole front end in one call.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/sources.h"
#include "compiler/model/policy.h"
#include "runtime/support/result.h"
#include "runtime/support/units.h"

namespace policyc {

struct LoadedPolicy {
  Sources sources;
  Diagnostics diagnostics;  // in the order of their places
  // Empty when there are errors, and for a library: a file of constants and profiles only.
  std::optional<Policy> policy;
};

// Gives the bytes of a policy or schema file. It fails with system_code EFBIG beyond `limit`.
using FileReader = std::function<Result<std::string>(const std::string& path, Size limit)>;

// Refuses folders, pipes and devices without waiting on them.
Result<std::string> read_regular_file(const std::string& path, Size limit);

// Fails only if `path` itself cannot be read. Everything else is a diagnostic.
Result<LoadedPolicy> load_policy(const std::string& path);
Result<LoadedPolicy> load_policy(const std::string& path, const FileReader& reader);

}  // namespace policyc
