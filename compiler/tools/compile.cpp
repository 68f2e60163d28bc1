#include "compiler/tools/compile.h"

#include "compiler/analysis/analyse.h"
#include "compiler/backend/bundle.h"
#include "compiler/check/load.h"

namespace policyc {

Result<Compilation> compile_policy(const std::string& path, const FileReader& reader,
                                   const CompileOptions& /*options*/) {
  LoadedPolicy loaded = TRY(load_policy(path, reader));
  Compilation result{std::move(loaded.sources), std::move(loaded.diagnostics)};
  if (!loaded.policy) return result;
  Policy& policy = *loaded.policy;

  for (Diagnostic& found : analyse(policy)) result.diagnostics.push_back(std::move(found));
  if (has_errors(result.diagnostics)) return result;

  if (auto bundle = generate_bundle(policy)) {
    result.compiled = {std::move(policy), std::move(*bundle)};
  } else {
    result.diagnostics.push_back({Code::filter_too_long, policy.origin.span, bundle.error().message,
                                  "each listed value takes at least one instruction"});
  }
  return result;
}

}  // namespace policyc
