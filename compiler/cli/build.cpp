#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/signing_key.h"
#include "compiler/describe/describe.h"
#include "runtime/base/console.h"
#include "runtime/base/digest.h"

namespace policyc::compiler {
namespace {

Result<Status> build(const Arguments& arguments) {
  const std::string output = arguments.get("--output");
  for (const char* input : {"FILE", "--key"})
    TRY(check_not_overwriting(output, arguments.get(input)));
  const SigningKey key = TRY(SigningKey::open(arguments.get("--key")));
  const auto compiled =
      TRY(compile_and_report(arguments.get("FILE"), chosen_compile_options(arguments)));
  if (!compiled) return Status::finding;
  const Result<ProvedBundle> proved = compiled->prove();
  if (!proved) return report(proved.error(), Status::finding);
  Envelope bundle = proved->envelope();
  TRY(key.sign(bundle));
  TRY(write_envelope(output, bundle));
  print_err(describe_frozen_files(compiled->policy()));
  print_out(to_string(digest_of(bundle.payload)) + "\n");
  return Status::fine;
}

}  // namespace

Command build_command() {
  return {.name = "build",
          .summary = "Check, compile, prove and sign a policy, and print the bundle's digest",
          .example = "policyc build report.policy --key publisher.key -o report.bundle",
          .options = {{"FILE", Arity::required, "", "The policy"},
                      {"--key", Arity::required, "KEY", "The publisher's private key"},
                      {"-o,--output", Arity::required, "BUNDLE", "The bundle to write"},
                      seccomp_backend_option(),
                      root_option()},
          .run = exit_status_of<build>};
}

}  // namespace policyc::compiler
