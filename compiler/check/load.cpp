#include "compiler/check/load.h"

#include <algorithm>

#include "compiler/check/modules.h"
#include "compiler/check/whole_file.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

void put_in_order(Diagnostics& diagnostics) {
  std::ranges::stable_sort(diagnostics, {}, &Diagnostic::span);
  if (diagnostics.size() < error_count_limit) return;
  diagnostics.push_back({Code::compiler_limit, diagnostics.back().span,
                         fmt::format("checking stopped after {} errors", error_count_limit),
                         "fix these, and check again"});
}

}  // namespace

Result<LoadedPolicy> load_policy(const std::string& path, const FileReader& reader) {
  LoadedPolicy result;
  Checker checker(result, reader, parent_path(path));
  const Result<Module*> module = load_modules(checker, base_name(path), path);
  if (!module) {
    const Span start{checker.add_module(base_name(path), path, "").source};
    auto refusal = refusal_at(start, module.error());
    if (!refusal) return Failure(module.error());
    checker.report(std::move(*refusal));
  } else if (*module != nullptr) {
    result.policy = check_whole_file(checker, **module);
  }
  put_in_order(result.diagnostics);
  if (has_errors(result.diagnostics)) result.policy.reset();
  return result;
}

}  // namespace policyc::compiler
