#include "compiler/driver/compile.h"

#include <algorithm>

#include "compiler/analysis/analyse.h"
#include "compiler/backend/bundle.h"
#include "compiler/backend/libseccomp/libseccomp.h"
#include "compiler/backend/seccomp/seccomp.h"
#include "compiler/driver/layer_makers.h"
#include "compiler/prove/prove.h"
#include "runtime/probe/link/probe_link.h"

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

// Only a ceiling grants every host, and a ceiling needs nothing to run.
void excuse_ceiling(Diagnostics& found, bool is_certain) {
  const auto erase = [&](Code code) {
    return std::erase_if(found, [&](const Diagnostic& one) { return one.code == code; });
  };
  if (erase(Code::ceiling_only_host) > 0 || is_certain) erase(Code::nothing_to_run);
}

Result<LoadedPolicy> load_alone(const std::string& path, const FileReader& reader,
                                PolicyRole role) {
  LoadedPolicy loaded = TRY(load_policy(path, reader));
  if (!loaded.policy) return loaded;
  const Policy& policy = *loaded.policy;
  const bool is_ceiling =
      role == PolicyRole::job_or_ceiling ? is_written_as_ceiling(policy) : role != PolicyRole::job;
  Diagnostics found = analyse(policy, is_ceiling ? JudgedAs::ceiling : JudgedAs::job);
  if (is_ceiling)
    excuse_ceiling(found,
                   role != PolicyRole::job_or_ceiling || policy.unwritten.origin.is_written());
  if (role != PolicyRole::compared)
    std::ranges::move(check_endings(policy, current_time()), std::back_inserter(found));
  std::ranges::move(found, std::back_inserter(loaded.diagnostics));
  if (has_errors(loaded.diagnostics)) loaded.policy.reset();
  return loaded;
}

Result<LoadedPolicy> load_and_analyse(const std::string& path, const FileReader& reader,
                                      PolicyRole role) {
  LoadedPolicy loaded = TRY(load_alone(path, reader, role));
  if (!loaded.policy || loaded.policy->layers.empty()) return loaded;
  const PolicyRole of_makers = role == PolicyRole::compared ? role : PolicyRole::job;
  const Diagnostics errors = find_layer_makers(
      *loaded.policy, path, reader, [&](const std::string& maker, const FileReader& own) {
        return load_alone(maker, own, of_makers);
      });
  std::ranges::copy(errors, std::back_inserter(loaded.diagnostics));
  if (!errors.empty()) loaded.policy.reset();
  return loaded;
}

Diagnostic too_long(Span policy_name, const Error& error) {
  return {Code::filter_too_long, policy_name, error.message,
          "each listed value takes at least one instruction"};
}

}  // namespace

Envelope ProvedBundle::envelope() const {
  return {std::string(bundle_payload_type), encode_bundle(bundle_)};
}

Result<ProvedBundle> ProvedBundle::for_probe() const {
  Bundle bundle = bundle_;
  SyscallFilter& filter = bundle.filters[host_architecture()];
  filter.loaded = TRY(dry_filter(filter.loaded));
  filter.dangerous = TRY(generate_filter({}, host_architecture()));
  return ProvedBundle(std::move(bundle));
}

Result<CompiledPolicy> CompiledPolicy::generate(Policy policy, SeccompBackend backend) {
  Bundle bundle = TRY(generate_bundle(policy));
  if (backend == SeccompBackend::libseccomp) TRY(use_libseccomp(policy, bundle));
  return CompiledPolicy(std::move(policy), std::move(bundle), backend);
}

void CompiledPolicy::enlarge_output_folder(Size size, std::uint64_t files) {
  for (Mount& mount : bundle_.mounts) {
    if (mount.kind != MountKind::output) continue;
    mount.size.bytes += size.bytes;
    mount.files += files;
  }
}

Result<ProvedBundle> CompiledPolicy::prove() const {
  TRY(prove_bundle(policy_, bundle_));
  return ProvedBundle(bundle_);
}

Result<Compilation> compile_policy(const std::string& path, const CompileOptions& options) {
  return compile_policy(path, reader_for(path, options.root), options.seccomp_backend);
}

Result<Compilation> compile_policy(const std::string& path, const FileReader& reader,
                                   SeccompBackend backend) {
  LoadedPolicy loaded = TRY(load_and_analyse(path, reader, PolicyRole::job));
  Compilation result{std::move(loaded.sources), std::move(loaded.diagnostics)};
  if (!loaded.policy) return result;
  const Span name = loaded.policy->origin.span;
  if (auto compiled = CompiledPolicy::generate(std::move(*loaded.policy), backend)) {
    result.compiled = std::move(*compiled);
  } else {
    result.diagnostics.push_back(too_long(name, compiled.error()));
  }
  return result;
}

Result<LoadedPolicy> check_policy(const std::string& path, const FileReader& reader,
                                  PolicyRole role) {
  LoadedPolicy loaded = TRY(load_and_analyse(path, reader, role));
  if (!loaded.policy) return loaded;
  if (const auto fits = check_filters_fit(*loaded.policy); !fits) {
    loaded.diagnostics.push_back(too_long(loaded.policy->origin.span, fits.error()));
    loaded.policy.reset();
  }
  return loaded;
}

}  // namespace policyc::compiler
