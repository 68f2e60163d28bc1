#include "compiler/check/whole_file.h"

#include "compiler/check/assemble.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/frozen_files.h"
#include "compiler/check/profiles.h"

namespace policyc::compiler {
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
  Policy policy = assemble_policy(checker, draft, *module.policy);
  policy.frozen = list_frozen_files(checker, policy);
  return policy;
}

}  // namespace

std::optional<Policy> check_whole_file(Checker& checker, Module& module) {
  check_constants(checker);
  std::optional<Policy> policy = check_policy(checker, module);
  check_remaining_profiles(checker);
  check_not_empty(checker, module);
  return policy;
}

}  // namespace policyc::compiler
