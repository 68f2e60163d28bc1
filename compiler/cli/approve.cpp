#include <unistd.h>

#include <csignal>
#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/job_options.h"
#include "compiler/cli/remote_approvals.h"
#include "compiler/cli/signing_key.h"
#include "compiler/describe/approval_screen.h"
#include "runtime/base/console.h"
#include "runtime/base/path.h"
#include "runtime/home/trust_store.h"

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
Result<> add_signature(const std::string& path, const Envelope& reviewed, const SigningKey& key) {
  Envelope current = TRY(read_envelope(path, request_payload_type));
  if (current.payload != reviewed.payload) return fail("{} changed while it was being shown", path);
  TRY(key.sign(current));
  if (current.signatures.size() > signature_count_limit) {
    return fail("{} already has the most signatures that a request may have", path);
  }
  return write_envelope(path, current);
}

// A gateway's request lies in the home of its host, which would pass over another key in silence.
Result<> check_trusted_by_host(const std::string& path, const Envelope& request,
                               const PublicKey& key) {
  const Request job = TRY(within("the request", parse_request(request.payload)));
  for (std::string folder = TRY(real_path(path)); job.origin && folder != "/";) {
    const Home home(folder = parent_path(folder));
    if (const auto host = home.read_public_key(); host && host->id() == job.host)
      return check_may_approve(TRY(read_trust(home)), key.id(), job.approval.require);
  }
  return {};
}

// Shows the request and asks. Gives nothing if it is to be signed.
Result<std::optional<Status>> review(const Arguments& arguments, const Envelope& request,
                                     const Envelope& bundle, const FileLocations& locations) {
  const auto screen = review_request(request, bundle, locations, current_time());
  if (!screen) return report(screen.error(), Status::finding);
  print_out(*screen);
  if (!output_is_complete()) return fail("the request could not be shown, so it is not approved");
  if (arguments.has("--yes")) return std::nullopt;
  if (isatty(STDIN_FILENO) == 0)
    return fail("there is no terminal to ask on; add --yes to approve");
  if (!TRY(user_agrees("Approve this job?"))) return report({"not approved"}, Status::finding);
  return std::nullopt;
}

Status approved_with(const SigningKey& key) {
  print_err(fmt::format("approved with key {}\n", key.public_key().id()));
  return Status::fine;
}

Result<> refuse_options(const Arguments& arguments, std::initializer_list<const char*> names,
                        std::string_view when) {
  for (const char* name : names) {
    if (arguments.has(name)) return fail("{} has no use {}", name, when);
  }
  return {};
}

Result<Status> approve_file(const Arguments& arguments) {
  TRY(refuse_options(arguments, {"--reject", "--digest", "--token-file", "--ca"},
                     "without --gateway"));
  if (!arguments.has("REQUEST") || !arguments.has("--bundle") || !arguments.has("--key"))
    return fail("give a REQUEST with --bundle and --key, or else --gateway");
  const std::string path = arguments.get("REQUEST");
  const Envelope request = TRY(read_envelope(path, request_payload_type));
  const Envelope bundle = TRY(read_envelope(arguments.get("--bundle"), bundle_payload_type));
  const SigningKey key = TRY(SigningKey::open(arguments.get("--key")));
  const FileLocations locations = TRY(locations_of(request, arguments));
  if (parse_request(request.payload)) TRY(check_trusted_by_host(path, request, key.public_key()));
  if (const auto refused = TRY(review(arguments, request, bundle, locations))) return *refused;
  TRY(add_signature(path, request, key));
  return approved_with(key);
}

Result<Status> approve_at_gateway(const Arguments& arguments) {
  TRY(refuse_options(arguments, {"--bundle", "--code", "--input", "--stdin"}, "with --gateway"));
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const RemoteApprovals gateway(
      TRY(gateway::gateway_client(arguments.get("--gateway"), arguments)));
  if (!arguments.has("REQUEST")) {
    TRY(refuse_options(arguments, {"--reject", "--digest", "--yes"}, "without a job's id"));
    print_out(TRY(gateway.list()));
    return Status::fine;
  }
  const std::string id = TRY(gateway.find(arguments.get("REQUEST")));
  if (const auto reason = arguments.find("--reject")) {
    TRY(gateway.reject(id, *reason));
    print_err(fmt::format("rejected {}\n", id));
    return Status::fine;
  }
  const WaitingRequest waiting = TRY(gateway.fetch(id));
  const std::string digest = to_string(digest_of(waiting.request.payload));
  if (arguments.find("--digest").value_or(digest) != digest)
    return fail("the job's request is not the one that has this --digest");
  if (!arguments.has("--key")) {
    TRY(refuse_options(arguments, {"--yes"}, "without --key"));
    print_out(
        TRY(review_request(waiting.request, waiting.bundle, waiting.locations, current_time())));
    print_out(fmt::format("\nTo sign exactly this, add --key KEY --yes --digest {}\n", digest));
    return Status::fine;
  }
  // A proposer can make another job have the id, or the start of the id, of one that was read.
  if (arguments.has("--yes") && !arguments.has("--digest"))
    return fail(
        "--yes needs the --digest of the request that you have read; show the job to get it");
  const SigningKey key = TRY(SigningKey::open(arguments.get("--key")));
  if (const auto refused =
          TRY(review(arguments, waiting.request, waiting.bundle, waiting.locations)))
    return *refused;
  if (TRY(gateway.fetch(id)).request.payload != waiting.request.payload)
    return fail("the request changed while it was being shown");
  TRY(gateway.sign(id, waiting.request, key));
  return approved_with(key);
}

Result<Status> approve(const Arguments& arguments) {
  return arguments.has("--gateway") ? approve_at_gateway(arguments) : approve_file(arguments);
}

}  // namespace

Command approve_command() {
  return {.name = "approve",
          .summary = "Show a request, ask, and add a signature to it",
          .example = "policyc approve job.request --bundle report.bundle --key approver.key",
          .options = {{"REQUEST", Arity::optional, "",
                       "The request, which is signed in place; with --gateway, a job's id"},
                      {"--bundle", Arity::optional, "BUNDLE", "The bundle that the request names"},
                      {"--key", Arity::optional, "KEY",
                       "The approver's private key, or an SSH key that ssh-agent holds"},
                      {"--gateway", Arity::optional, "ADDRESS",
                       "List, show or sign the jobs that wait there"},
                      {"--digest", Arity::optional, "DIGEST",
                       "Sign the gateway's job only if this is its request"},
                      {"--reject", Arity::optional, "REASON",
                       "Refuse the gateway's job, and tell its caller why"},
                      gateway::token_file_option(),
                      gateway::ca_option(),
                      {"--code", Arity::optional, "PATH", "A copy of the code, if it has moved"},
                      {"--input", Arity::any_number, "NAME=PATH", "A copy of an input"},
                      {"--stdin", Arity::optional, "FILE", "A copy of the job's standard input"},
                      {"--yes", Arity::flag, "", "Sign without asking"}},
          .run = exit_status_of<approve>};
}

}  // namespace policyc::compiler
