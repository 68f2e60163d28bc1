// The whole compiler in one call.
#pragma once

#include <optional>
#include <string>

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/sources.h"
#include "compiler/model/policy.h"

namespace policyc {

struct CompiledPolicy {
  Policy policy;
  Bundle bundle;
};

struct Compilation {
  Sources sources;
  Diagnostics diagnostics;
  // Empty when there are errors, and for a file of constants and profiles only.
  std::optional<CompiledPolicy> compiled{};
};

// Fails only if `path` itself cannot be read. Everything else is a diagnostic.
Result<Compilation> compile_policy(const std::string& path);

}  // namespace policyc
