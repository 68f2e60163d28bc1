#include <unistd.h>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/job_options.h"
#include "compiler/describe/approval_screen.h"
#include "runtime/base/console.h"

namespace policyc::compiler {
namespace {

// The hints are not signed, but whatever they lead to is shown only if its digest is right.
Result<FileLocations> locations_of(const Envelope& request, const Arguments& arguments) {
  FileLocations locations = TRY(parse_file_locations(request.hints));
  if (const auto code = arguments.find("--code")) locations.code = {*code};
  if (const auto input = arguments.find("--stdin")) locations.standard_input = input;
  for (auto& [name, paths] : TRY(given_inputs(arguments)))
    locations.inputs[name] = std::move(paths);
  return locations;
}

// Another approver may have signed while this one was reading, so the file is read again.
Result<> add_signature(const std::string& path, const Envelope& reviewed, const PrivateKey& key) {
  Envelope current = TRY(read_envelope(path, request_payload_type));
  if (current.payload != reviewed.payload) return fail("{} changed while it was being shown", path);
  current.sign(key);
  if (current.signatures.size() > signature_count_limit) {
    return fail("{} already has the most signatures that a request may have", path);
  }
  return write_envelope(path, current);
}

Result<Status> approve(const Arguments& arguments) {
  const std::string path = arguments.get("REQUEST");
  const Envelope request = TRY(read_envelope(path, request_payload_type));
  const Envelope bundle = TRY(read_envelope(arguments.get("--bundle"), bundle_payload_type));
  const PrivateKey key = TRY(read_private_key(arguments.get("--key")));
  const FileLocations locations = TRY(locations_of(request, arguments));

  const auto review = review_request(request, bundle, locations, current_time());
  if (!review) return report(review.error(), Status::finding);
  print_out(*review);
  if (!output_is_complete()) return fail("the request could not be shown, so it is not approved");
  if (!arguments.has("--yes")) {
    if (isatty(STDIN_FILENO) == 0)
      return fail("there is no terminal to ask on; add --yes to approve");
    if (!TRY(user_agrees("Approve this job?"))) return report({"not approved"}, Status::finding);
  }
  TRY(add_signature(path, request, key));
  print_err(fmt::format("approved with key {}\n", key.public_key().id()));
  return Status::fine;
}

}  // namespace

Command approve_command() {
  return {.name = "approve",
          .summary = "Show a request, ask, and add a signature to it",
          .example = "policyc approve job.request --bundle report.bundle --key approver.key",
          .options = {{"REQUEST", Arity::required, "", "The request; it is signed in place"},
                      {"--bundle", Arity::required, "BUNDLE", "The bundle that the request names"},
                      {"--key", Arity::required, "KEY", "The approver's private key"},
                      {"--code", Arity::optional, "PATH", "A copy of the code, if it has moved"},
                      {"--input", Arity::any_number, "NAME=PATH", "A copy of an input"},
                      {"--stdin", Arity::optional, "FILE", "A copy of the job's standard input"},
                      {"--yes", Arity::flag, "", "Sign without asking"}},
          .run = exit_status_of<approve>};
}

}  // namespace policyc::compiler
