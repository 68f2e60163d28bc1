// From a policy file to its meaning: the whole front end in one call.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/sources.h"
#include "compiler/model/policy.h"
#include "compiler/model/policy_test.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

struct WantedFile {
  std::string name;  // relative to the compiled file's folder
  std::string path;  // what messages call it
  Size limit;
  // The names of the policy files that would put it into the bundle. Empty for a policy.
  std::vector<std::string> frozen_by{};
};

// The front end opens no file itself. This gives a file's bytes. It fails with system_code EFBIG
// beyond the limit.
using FileReader = std::function<Result<std::string>(const WantedFile&)>;

// The compiled file itself.
WantedFile policy_file_at(const std::string& path);

// The diagnostic, with its fix, for a file that may exist but is not taken. Nothing for an error of
// any other kind.
std::optional<Diagnostic> refusal_at(Span span, const Error& error);

struct LoadedPolicy {
  Sources sources;
  Diagnostics diagnostics;  // in the order of their places
  // Empty when there are errors, and for a library: a file of constants and profiles only.
  std::optional<Policy> policy;
  std::vector<PolicyTest> tests{};  // of this file, and not of its imports
};

// Fails only if `path` itself cannot be read. Everything else, a refusal too, is a diagnostic.
Result<LoadedPolicy> load_policy(const std::string& path, const FileReader& reader);

}  // namespace policyc::compiler
