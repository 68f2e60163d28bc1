#include "compiler/prove/prove.h"

#include <limits>
#include <utility>

#include "compiler/prove/results.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/describe.h"

namespace policyc::compiler {
namespace {

using namespace proof;

// One program, and how its results are to be read.
struct Claim {
  const SyscallRules& rules;
  Architecture architecture;
  std::string_view bytes;
  Encoding encoding;
  std::function<std::string(std::uint32_t)> describe_result = describe_kernel_result;
  std::size_t instruction_limit = kernel_instruction_limit;
};

SyscallData call_of(const CallWords& words) {
  SyscallData call{words[architecture_index], SyscallNumber{words[number_index]}};
  call.instruction_pointer = joined(words[pointer_index], words[pointer_index + 1]);
  for (std::size_t position = 0; position < call.arguments.size(); ++position) {
    const std::size_t low = argument_index(position);
    call.arguments[position] = joined(words[low], words[low + 1]);
  }
  return call;
}

// Asks the interpreter and the evaluator, which know nothing of the search.
std::optional<std::uint32_t> wrong_result(const Claim& claim, const BpfProgram& program,
                                          const CallWords& words) {
  const SyscallData call = call_of(words);
  const auto run = run_bpf(program, call);
  const WordSet demanded = claim.encoding(evaluate(claim.rules, claim.architecture, call));
  return run && !contains(demanded, run->result) ? std::optional(run->result) : std::nullopt;
}

// Clears the bits that do not matter, so that the example shows only what does.
CallWords simplified(const Claim& claim, const BpfProgram& program, CallWords words) {
  for (std::size_t word = pointer_index; word < word_count; ++word) {
    for (std::uint32_t bit = 1U << 31U; bit != 0; bit >>= 1U) {
      if ((words[word] & bit) == 0) continue;
      words[word] ^= bit;
      if (!wrong_result(claim, program, words)) words[word] ^= bit;
    }
  }
  return words;
}

// A call in words hides the bits that the kernel ignores, and those may be what a filter misreads.
std::string describe_raw(const SyscallData& call) {
  std::string text =
      fmt::format("arch={:#x} nr={}", call.audit_architecture, std::to_underlying(call.number));
  for (std::size_t position = 0; position < call.arguments.size(); ++position) {
    const std::uint64_t value = call.arguments[position];
    if (value != 0) text += fmt::format(" arg{}={:#x}", position, value);
  }
  if (call.instruction_pointer != 0) text += fmt::format(" ip={:#x}", call.instruction_pointer);
  return text;
}

std::string describe_in_words(Architecture architecture, const SyscallData& call,
                              const Decision& decision) {
  if (decision.cause != DecisionCause::foreign_entry) {
    return describe_call(architecture, call.number, call.arguments);
  }
  return call.audit_architecture == audit_value(architecture) ? "an x32 call"
                                                              : "a call of another architecture";
}

Proof explain(const Claim& claim, const CallWords& found) {
  const BpfProgram program = decode_bpf(claim.bytes).value_or(BpfProgram{});
  const CallWords words = simplified(claim, program, found);
  const auto result = wrong_result(claim, program, words);
  if (!result) return {.explanation = {"the interpreter does not confirm the solver's example"}};
  const SyscallData call = call_of(words);
  const Decision decision = evaluate(claim.rules, claim.architecture, call);
  return {ProofVerdict::differs,
          call,
          {"call: " + describe_in_words(claim.architecture, call, decision),
           "raw: " + describe_raw(call), "policy: " + printable(describe_decision(decision)),
           "filter: " + printable(claim.describe_result(*result))}};
}

Proof prove(const Claim& claim, Search& search) {
  const Result<Program> program = decode_program(claim.bytes, claim.instruction_limit);
  if (!program) return {ProofVerdict::unloadable, {}, {program.error().message}};
  for (const Region& region : regions_of(claim.rules, claim.architecture, claim.encoding)) {
    const Finding finding = search.find_violation(*program, region);
    if (!finding) return {ProofVerdict::unknown, {}, {finding.error().message}};
    if (const auto& words = *finding) return explain(claim, *words);
  }
  return {ProofVerdict::proved};
}

}  // namespace

Proof prove_filter(const SyscallRules& rules, Architecture architecture, std::string_view bytes) {
  Search search({});
  return prove_filter(rules, architecture, bytes, search);
}

Proof prove_filter(const SyscallRules& rules, Architecture architecture, std::string_view bytes,
                   Search& search) {
  return prove({rules, architecture, bytes, standalone_results}, search);
}

// The first half shows that exactly the refused calls reach the supervisor.
Proof prove_supervised_filter(const SyscallRules& rules, Architecture architecture,
                              const SyscallFilter& filter, Search& search) {
  Proof loaded =
      prove({rules, architecture, encode_bpf(filter.loaded), supervised_results}, search);
  if (loaded.verdict != ProofVerdict::proved) return loaded;
  return prove({rules, architecture, encode_bpf(filter.answers), answer_results(filter.refusals),
                [&](std::uint32_t result) { return describe_answer(filter.refusals, result); },
                std::numeric_limits<std::size_t>::max()},
               search);
}

Result<> require_proved(const Proof& proof, Architecture architecture) {
  const std::string_view name = to_string(architecture);
  const std::string details = join(proof.explanation, "; ");
  switch (proof.verdict) {
    case ProofVerdict::proved:
      return {};
    case ProofVerdict::differs:
      return fail("the filter for {} differs from the policy: {}", name, details);
    case ProofVerdict::unknown:
      return fail("unknown: the filter for {} was neither proved nor refuted, because {}", name,
                  details);
    case ProofVerdict::unloadable:
      return fail("the kernel would refuse the filter for {}: {}", name, details);
  }
  broken_invariant("an unknown verdict");
}

namespace {

Result<> prove_filters(const Policy& policy, const Bundle& bundle) {
  Search search({});
  for (const Architecture architecture : all_architectures) {
    TRY(require_proved(prove_supervised_filter(policy.syscalls, architecture,
                                               bundle.filters[architecture], search),
                       architecture));
  }
  if (bundle.verifiers.size() != policy.verifiers.size())
    return fail("the bundle does not have the policy's verifiers");
  for (std::size_t index = 0; index < policy.verifiers.size(); ++index) {
    const VerifierBlock& verifier = policy.verifiers[index];
    TRY(within("the verifier " + verifier.name,
               prove_filters(verifier.policy, bundle.verifiers[index].bundle)));
  }
  return {};
}

}  // namespace

Result<> prove_bundle(const Policy& policy, const Bundle& bundle) {
  const Bundle written =
      TRY(within("the bundle cannot be read back", parse_bundle(encode_bundle(bundle))));
  return prove_filters(policy, written);
}

}  // namespace policyc::compiler
