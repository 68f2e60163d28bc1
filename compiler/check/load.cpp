#include "compiler/check/load.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "compiler/check/assemble.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/modules.h"
#include "compiler/check/profiles.h"
#include "compiler/syntax/parse.h"
#include "runtime/support/file.h"
#include "runtime/support/path.h"

namespace policyc {
namespace {

// Those of std are evaluated only when used: tests check the rest.
void check_constants(Checker& checker) {
  for (Module& module : checker.modules()) {
    if (module.is_standard) continue;
    for (const Statement& statement : module.tree) {
      if (statement.keyword.text != "const" || statement.arguments.empty()) continue;
      const auto constant = module.constants.find(statement.arguments[0].text);
      if (constant != module.constants.end()) evaluate_constant(checker, module, constant->second);
    }
  }
}

// A file that was emptied by accident must not pass. After an error, it may only seem empty.
void check_not_empty(Checker& checker, const Module& module) {
  if (module.policy != nullptr || !module.profiles.empty() || !module.constants.empty()) return;
  if (has_errors(checker.diagnostics())) return;
  checker.report({Code::empty_file,
                  {module.source},
                  "this file has no policy, profile or constant",
                  "write `policy NAME { … }`, or remove the file"});
}

std::optional<Policy> check_policy(Checker& checker, Module& module) {
  if (module.policy == nullptr) return std::nullopt;
  Draft draft = expand_policy(checker, module);
  if (checker.has_stopped()) return std::nullopt;
  return assemble_policy(checker, draft, *module.policy);
}

void put_in_order(Diagnostics& diagnostics) {
  std::ranges::stable_sort(diagnostics, {}, &Diagnostic::span);
  if (diagnostics.size() < error_count_limit) return;
  diagnostics.push_back({Code::compiler_limit, diagnostics.back().span,
                         fmt::format("checking stopped after {} errors", error_count_limit),
                         "fix these, and check again"});
}

}  // namespace

Result<std::string> read_regular_file(const std::string& path, Size limit) {
  // Before opening it, because opening a device can itself do something.
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return fail_errno("cannot read {}", path);
  if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", path);
  const Fd file = TRY(open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  return within(path, read_all(file.get(), limit));
}

Result<LoadedPolicy> load_policy(const std::string& path) {
  return load_policy(path, read_regular_file);
}

Result<LoadedPolicy> load_policy(const std::string& path, const FileReader& reader) {
  LoadedPolicy result;
  Checker checker(result, reader, parent_path(path));
  if (Module* module = TRY(load_modules(checker, path))) {
    check_constants(checker);
    result.policy = check_policy(checker, *module);
    check_remaining_profiles(checker);
    check_not_empty(checker, *module);
  }
  put_in_order(result.diagnostics);
  if (has_errors(result.diagnostics)) result.policy.reset();
  return result;
}

}  // namespace policyc
