#include "compiler/backend/bundle.h"

#include "compiler/analysis/syscalls/dangerous_calls.h"
#include "compiler/backend/broker.h"
#include "compiler/backend/contracts.h"
#include "compiler/backend/mounts.h"
#include "compiler/backend/seccomp/seccomp.h"

namespace policyc::compiler {
namespace {

Result<BpfProgram> generate_danger_test(Architecture architecture) {
  SyscallRule matching{.effect = Effect::allow};
  for (DangerousCall& danger : dangerous_calls(architecture))
    matching.calls[architecture].push_back(std::move(danger.call));
  return generate_filter({.rules = {std::move(matching)}}, architecture);
}

Result<std::vector<Verifier>> generate_verifiers(const std::vector<VerifierBlock>& blocks) {
  std::vector<Verifier> verifiers;
  for (const VerifierBlock& block : blocks) {
    Bundle bundle = TRY(within("the verifier " + block.name, generate_bundle(block.policy)));
    verifiers.push_back({.name = block.name,
                         .rule = block.origin.location,
                         .bundle = std::move(bundle),
                         .code = block.code.value,
                         .command = block.command.value});
  }
  return verifiers;
}

}  // namespace

Result<Bundle> generate_bundle(const Policy& policy) {
  PerArchitecture<SyscallFilter> filters;
  for (const Architecture architecture : all_architectures) {
    filters[architecture] = TRY(generate_supervised_filter(policy.syscalls, architecture));
    filters[architecture].dangerous = TRY(generate_danger_test(architecture));
  }
  std::vector<Verifier> verifiers = TRY(generate_verifiers(policy.verifiers));
  return Bundle{.name = policy.name,
                .version = policy.version.value,
                .purpose = policy.purpose.value,
                .boundary = policy.boundary.value,
                .image = policy.image.value,
                .image_digest = policy.image_digest,
                .process = generate_process_rules(policy.process),
                .mounts = generate_mounts(policy),
                .asserted_paths = generate_asserted_paths(policy.assertions),
                .filters = std::move(filters),
                .limits = generate_limits(policy.limits),
                .broker = generate_broker_rules(policy),
                .inputs = generate_input_contracts(policy.inputs),
                .outputs = generate_output_contracts(policy.outputs),
                .undeclared_outputs = policy.undeclared_outputs.value,
                .approval = generate_approval_rule(policy.approval),
                .postconditions = generate_postconditions(policy.expectations),
                .reasons = policy.reasons,
                .verifiers = std::move(verifiers)};
}

}  // namespace policyc::compiler
