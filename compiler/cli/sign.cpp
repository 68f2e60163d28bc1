#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/signing_key.h"
#include "runtime/base/console.h"
#include "runtime/base/digest.h"

namespace policyc::compiler {
namespace {

// The policy is read again only for the text that the errors quote.
void print_excess(const Arguments& arguments, const std::vector<Ceiling>& ceilings) {
  auto again = compile_policy(arguments.get("--source"), chosen_compile_options(arguments));
  if (!again || !again->compiled) return;
  print_diagnostics(check_within_all(again->compiled->policy(), ceilings), again->sources);
}

// All checks judge one compilation, so the source cannot be swapped between them.
Result<> check_source(const Arguments& arguments, const CompiledPolicy& compiled,
                      const Envelope& bundle, const std::vector<Ceiling>& ceilings) {
  const std::string rebuilt = TRY(compiled.prove()).envelope().payload;
  if (rebuilt != bundle.payload) {
    return fail(
        "{} builds to {}, but {} is {}; use the same files, file names, policyc release and "
        "--seccomp-backend as the publisher",
        arguments.get("--source"), to_string(digest_of(rebuilt)), arguments.get("BUNDLE"),
        to_string(digest_of(bundle.payload)));
  }
  for (const Ceiling& ceiling : ceilings) {
    if (check_within_all(compiled.policy(), {ceiling}).empty()) continue;
    print_excess(arguments, ceilings);
    return fail("{} is not within the ceiling {}", arguments.get("--source"), ceiling.name);
  }
  return {};
}

Result<Status> sign(const Arguments& arguments) {
  const std::string path = arguments.get("BUNDLE");
  Envelope bundle = TRY(read_envelope(path, bundle_payload_type));
  const SigningKey key = TRY(SigningKey::open(arguments.get("--key")));
  const std::vector<Ceiling> ceilings = TRY(chosen_ceilings(arguments));

  const auto compiled =
      TRY(compile_and_report(arguments.get("--source"), chosen_compile_options(arguments)));
  if (!compiled) return Status::finding;
  if (const auto checked = check_source(arguments, *compiled, bundle, ceilings); !checked) {
    return report({"not signed: " + checked.error().message}, Status::finding);
  }
  TRY(key.sign(bundle));
  if (bundle.signatures.size() > signature_count_limit) {
    return fail("{} already has the most signatures that a bundle may have", path);
  }
  TRY(write_envelope(path, bundle));
  print_out(to_string(digest_of(bundle.payload)) + "\n");
  return Status::fine;
}

}  // namespace

Command sign_command() {
  return {.name = "sign",
          .summary = "Add a signature to a bundle that rebuilds from its source, within a ceiling",
          .example =
              "policyc sign report.bundle --source report.policy --key security.key "
              "--within ceiling.policy",
          .options = {{"BUNDLE", Arity::required, "", "The bundle; it is signed in place"},
                      {"--source", Arity::required, "FILE", "The policy that it was built from"},
                      {"--key", Arity::required, "KEY", "The signer's private key"},
                      within_option(),
                      seccomp_backend_option(),
                      root_option()},
          .run = exit_status_of<sign>};
}

}  // namespace policyc::compiler
