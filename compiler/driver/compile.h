// The compiler's stages in order: load, analyse, generate, prove.
//
//   Compilation compilation = TRY(compile_policy("report.policy"));
//   if (!compilation.compiled) return;  // after showing `compilation.diagnostics`
//   const ProvedBundle proved = TRY(compilation.compiled->prove());
//   Envelope envelope = proved.envelope();
//
// A CompiledPolicy keeps its bundle to itself, and only its `prove` can make a ProvedBundle. So no
// caller can write, sign or run a bundle whose filters were not proved.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "compiler/check/load.h"
#include "compiler/driver/read_root.h"
#include "runtime/format/envelope.h"

namespace policyc::compiler {

// Its filters, and those of its verifiers, do what the policy says on every architecture.
class ProvedBundle {
 public:
  [[nodiscard]] const Bundle& bundle() const { return bundle_; }
  // Unsigned.
  [[nodiscard]] Envelope envelope() const;
  // Only for policyc-probe: with its `dry_filter`, and with no alert for the calls that it tries.
  [[nodiscard]] Result<ProvedBundle> for_probe() const;

 private:
  friend class CompiledPolicy;
  explicit ProvedBundle(Bundle bundle) : bundle_(std::move(bundle)) {}

  Bundle bundle_;
};

enum class SeccompBackend : std::uint8_t { builtin, libseccomp };

class CompiledPolicy {
 public:
  // Fails if a filter would be too long.
  static Result<CompiledPolicy> generate(Policy policy, SeccompBackend backend);

  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] SeccompBackend seccomp_backend() const { return seccomp_backend_; }
  // The proof says nothing of these parts, so they may be seen without it.
  [[nodiscard]] const MountTable& mounts() const { return bundle_.mounts; }
  [[nodiscard]] const BrokerRules& broker_rules() const { return bundle_.broker; }

  // Gives /out room for more than the policy's outputs.
  void enlarge_output_folder(Size size, std::uint64_t files);

  // Fails on anything but a proof.
  [[nodiscard]] Result<ProvedBundle> prove() const;

 private:
  CompiledPolicy(Policy policy, Bundle bundle, SeccompBackend backend)
      : policy_(std::move(policy)), bundle_(std::move(bundle)), seccomp_backend_(backend) {}

  Policy policy_;
  Bundle bundle_;
  SeccompBackend seccomp_backend_;
};

struct Compilation {
  Sources sources;
  Diagnostics diagnostics;
  // Empty when there are errors, and for a file of constants and profiles only.
  std::optional<CompiledPolicy> compiled{};
};

struct CompileOptions {
  SeccompBackend seccomp_backend = SeccompBackend::builtin;
  RootChoice root{};
};

// Fails only if `path` itself cannot be read. Everything else is a diagnostic.
Result<Compilation> compile_policy(const std::string& path, const CompileOptions& options = {});
Result<Compilation> compile_policy(const std::string& path, const FileReader& reader,
                                   SeccompBackend backend = SeccompBackend::builtin);

// A ceiling may grant what no job may, and needs nothing to run.
enum class PolicyRole : std::uint8_t {
  job,
  job_or_ceiling,  // whichever it is written as
  ceiling,
  compared,  // an earlier version, or a ceiling in use; its grants may have ended
};

// Finds what `compile_policy` would, but makes no bundle. It is for a policy that is only checked,
// queried or compared.
Result<LoadedPolicy> check_policy(const std::string& path, const FileReader& reader,
                                  PolicyRole role);

}  // namespace policyc::compiler
