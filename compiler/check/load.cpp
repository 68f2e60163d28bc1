#include "compiler/check/load.h"

#include <algorithm>

#include "compiler/check/assemble.h"
#include "compiler/check/modules.h"
#include "compiler/check/tests.h"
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

WantedFile policy_file_at(const std::string& path) {
  return {.name = base_name(path), .path = path, .limit = policy_size_limit};
}

std::optional<Diagnostic> refusal_at(Span span, const Error& error) {
  const auto with = [&](Code code, std::string hint) {
    return Diagnostic{code, span, error.message, std::move(hint)};
  };
  switch (error.kind) {
    case ErrorKind::outside_root:
      return with(Code::outside_root,
                  "move the file inside, or give `--root DIR` a folder that holds both it and the "
                  "policy");
    case ErrorKind::link_out_of_repository:
      return with(Code::outside_root, "name the folder by its real path");
    case ErrorKind::not_a_policy:
      return with(Code::not_a_policy, "if it is a policy, rename it to NAME.policy");
    case ErrorKind::dot_file:
      return with(Code::private_file,
                  "if it holds no secret, move it to a path where no name starts with a dot");
    case ErrorKind::private_key:
      return with(Code::private_file,
                  "whoever gets the bundle could read it; take the key out of the file");
    default:
      return std::nullopt;
  }
}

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
    result.tests = check_tests(checker, **module);
  }
  put_in_order(result.diagnostics);
  if (has_errors(result.diagnostics)) result.policy.reset();
  return result;
}

}  // namespace policyc::compiler
