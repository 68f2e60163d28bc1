#include "compiler/driver/compile.h"

#include <algorithm>

#include "compiler/analysis/analyse.h"
#include "compiler/backend/bundle.h"
#include "compiler/backend/libseccomp/libseccomp.h"
#include "compiler/backend/seccomp/seccomp.h"
#include "compiler/check/load.h"

namespace policyc::compiler {
namespace {

// The supervisor's own programs never reach the kernel, so the choice leaves them alone.
Result<> use_libseccomp(const Policy& policy, Bundle& bundle) {
  for (const Architecture architecture : all_architectures) {
    bundle.filters[architecture].loaded =
        TRY(generate_supervised_libseccomp_filter(policy.syscalls, architecture));
  }
  for (std::size_t index = 0; index < policy.verifiers.size(); ++index) {
    const VerifierBlock& verifier = policy.verifiers[index];
    TRY(within("the verifier " + verifier.name,
               use_libseccomp(verifier.policy, bundle.verifiers[index].bundle)));
  }
  return {};
}

// Nothing else in a bundle can fail to be made.
Result<> check_filters_fit(const Policy& policy) {
  for (const Architecture architecture : all_architectures)
    TRY(generate_supervised_filter(policy.syscalls, architecture));
  for (const VerifierBlock& verifier : policy.verifiers)
    TRY(within("the verifier " + verifier.name, check_filters_fit(verifier.policy)));
  return {};
}

Result<Bundle> generate_with(const CompileOptions& options, const Policy& policy) {
  if (options.may_be_ceiling) {
    TRY(check_filters_fit(policy));
    return Bundle{};
  }
  Bundle bundle = TRY(generate_bundle(policy));
  if (options.seccomp_backend == SeccompBackend::libseccomp) TRY(use_libseccomp(policy, bundle));
  return bundle;
}

// Only a ceiling grants every host, and a ceiling needs nothing to run.
void excuse_ceiling(Diagnostics& found) {
  const auto erase = [&](Code code) {
    return std::erase_if(found, [&](const Diagnostic& one) { return one.code == code; });
  };
  if (erase(Code::ceiling_only_host) > 0) erase(Code::nothing_to_run);
}

}  // namespace

Result<Compilation> compile_policy(const std::string& path, const CompileOptions& options) {
  return compile_policy(path, reader_for(path, options.root), options);
}

Result<Compilation> compile_policy(const std::string& path, const FileReader& reader,
                                   const CompileOptions& options) {
  LoadedPolicy loaded = TRY(load_policy(path, reader));
  Compilation result{std::move(loaded.sources), std::move(loaded.diagnostics)};
  if (!loaded.policy) return result;
  Policy& policy = *loaded.policy;

  Diagnostics found = analyse(policy);
  if (options.may_be_ceiling) excuse_ceiling(found);
  std::ranges::move(found, std::back_inserter(result.diagnostics));
  if (has_errors(result.diagnostics)) return result;

  if (auto bundle = generate_with(options, policy)) {
    result.compiled = {std::move(policy), std::move(*bundle), options.seccomp_backend};
  } else {
    result.diagnostics.push_back({Code::filter_too_long, policy.origin.span, bundle.error().message,
                                  "each listed value takes at least one instruction"});
  }
  return result;
}

}  // namespace policyc::compiler
