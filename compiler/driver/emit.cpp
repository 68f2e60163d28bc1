#include "compiler/driver/emit.h"

#include <array>

#include "compiler/backend/libseccomp/libseccomp.h"
#include "compiler/backend/seccomp/seccomp.h"
#include "compiler/describe/describe_rules.h"
#include "compiler/profiles/oci_export.h"
#include "compiler/prove/prove.h"

namespace policyc::compiler {
namespace {

Result<Emitted> bpf(const CompiledPolicy& compiled, Architecture architecture) {
  const SyscallRules& rules = compiled.policy().syscalls;
  const auto generate = compiled.seccomp_backend() == SeccompBackend::libseccomp
                            ? generate_libseccomp_filter
                            : generate_filter;
  std::string bytes = encode_bpf(TRY(generate(rules, architecture)));
  TRY(require_proved(prove_filter(rules, architecture, bytes), architecture));
  return Emitted{std::move(bytes)};
}

Result<Emitted> bpf_text(const CompiledPolicy& compiled, Architecture architecture) {
  const Emitted proved = TRY(bpf(compiled, architecture));
  return Emitted{disassemble(TRY(decode_bpf(proved.bytes)), architecture)};
}

Result<Emitted> oci_seccomp(const CompiledPolicy& compiled, Architecture architecture) {
  OciExport exported = TRY(export_oci_seccomp(compiled.policy(), architecture));
  return Emitted{std::move(exported.profile), std::move(exported.warnings)};
}

Result<Emitted> mounts(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return Emitted{describe_mounts(compiled.mounts())};
}

Result<Emitted> cgroup(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return Emitted{describe_cgroup_settings(compiled.policy().limits.values)};
}

Result<Emitted> broker(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return Emitted{describe_broker_rules(compiled.broker_rules())};
}

Result<Emitted> bundle(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return Emitted{TRY(compiled.prove()).envelope().payload};
}

constexpr auto targets = std::to_array<EmitTarget>({
    {.name = "bpf", .emit = bpf, .is_exact_bytes = true},
    {.name = "bpf-text", .emit = bpf_text},
    {.name = "oci-seccomp", .emit = oci_seccomp},
    {.name = "mounts", .emit = mounts},
    {.name = "cgroup", .emit = cgroup},
    {.name = "broker", .emit = broker},
    {.name = "bundle", .emit = bundle, .is_exact_bytes = true},
});

}  // namespace

std::span<const EmitTarget> emit_targets() { return targets; }

}  // namespace policyc::compiler
