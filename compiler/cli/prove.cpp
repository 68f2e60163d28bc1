#include "compiler/prove/prove.h"
#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// Far beyond what the kernel loads, so that a filter which is merely too long is told so.
constexpr Size filter_size_limit{1U << 20U};

Result<Status> prove(const Arguments& arguments) {
  const std::string path = arguments.get("--bpf");
  const std::string bytes = TRY(read_file(path, filter_size_limit));
  const auto compiled =
      TRY(compile_and_report(arguments.get("FILE"), {.root = chosen_root(arguments)}));
  if (!compiled) return Status::finding;
  const Architecture architecture = chosen_architecture(arguments);
  const Proof proof = prove_filter(compiled->policy().syscalls, architecture, bytes);
  const std::string details = join(proof.explanation, "\n  ");
  const std::string_view name = to_string(architecture);
  switch (proof.verdict) {
    case ProofVerdict::proved:
      print_out(fmt::format("proved: the filter equals the policy on {}\n", name));
      return Status::fine;
    case ProofVerdict::differs:
      print_out(
          fmt::format("refuted: the filter differs from the policy on {}\n  {}\n", name, details));
      return Status::finding;
    case ProofVerdict::unknown:
      print_out(fmt::format("unknown: {}\n", details));
      return Status::finding;
    case ProofVerdict::unloadable:
      return fail("{} is not a filter that the kernel would load: {}", path, details);
  }
  broken_invariant("an unknown verdict");
}

}  // namespace

Command prove_command() {
  return {.name = "prove",
          .summary = "Prove that a seccomp filter equals a policy, or show a call where it differs",
          .example = "policyc prove report.policy --bpf report.bpf",
          .options = {{"FILE", Arity::required, "", "The policy"},
                      {"--bpf", Arity::required, "FILTER", "A raw array of sock_filter"},
                      architecture_option(),
                      root_option()},
          .run = exit_status_of<prove>};
}

}  // namespace policyc::compiler
