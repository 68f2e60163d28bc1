#include "compiler/tools/emit.h"

#include <array>

#include "compiler/backend/broker.h"
#include "compiler/backend/cgroup.h"
#include "compiler/backend/mounts.h"
#include "compiler/backend/seccomp/seccomp.h"

namespace policyc {
namespace {

Result<std::string> bpf(const CompiledPolicy& compiled, Architecture architecture) {
  return encode_bpf(TRY(generate_filter(compiled.policy.syscalls, architecture)));
}

Result<std::string> bpf_text(const CompiledPolicy& compiled, Architecture architecture) {
  return disassemble(TRY(generate_filter(compiled.policy.syscalls, architecture)), architecture);
}

Result<std::string> mounts(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return describe_mounts(compiled.bundle.mounts);
}

Result<std::string> cgroup(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return describe_cgroup_settings(compiled.bundle.limits);
}

Result<std::string> broker(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return describe_broker_rules(compiled.bundle.broker);
}

Result<std::string> bundle(const CompiledPolicy& compiled, Architecture /*architecture*/) {
  return encode_bundle(compiled.bundle);
}

constexpr auto targets = std::to_array<EmitTarget>({
    {.name = "bpf", .emit = bpf, .is_exact_bytes = true},
    {.name = "bpf-text", .emit = bpf_text},
    {.name = "mounts", .emit = mounts},
    {.name = "cgroup", .emit = cgroup},
    {.name = "broker", .emit = broker},
    {.name = "bundle", .emit = bundle, .is_exact_bytes = true},
});

}  // namespace

std::span<const EmitTarget> emit_targets() { return targets; }

}  // namespace policyc
