#include "compiler/cli/job_options.h"

#include "runtime/base/console.h"
#include "runtime/base/text.h"
#include "runtime/home/home.h"
#include "runtime/images/store.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t key_id_length = 64;

Result<std::optional<std::string>> host_option(const Arguments& arguments) {
  auto host = arguments.find("--host");
  if (arguments.has("--any-host")) {
    if (host) return fail("give --host or --any-host, not both");
    return std::nullopt;
  }
  if (!host) {
    const Home home = TRY(Home::open(arguments.find("--home")));
    return TRY(home.read_public_key()).id();
  }
  if (host->size() != key_id_length ||
      host->find_first_not_of("0123456789abcdef") != std::string::npos) {
    return fail(
        "--host takes the id of a host's key, which is {} hex digits; `policyc show "
        "host.pub` prints it",
        key_id_length);
  }
  return host;
}

}  // namespace

std::vector<Option> with_job_options(std::vector<Option> others) {
  others.insert(
      others.end(),
      {{"--code", Arity::optional, "PATH", "A file or folder that the job sees in /code"},
       {"--input", Arity::any_number, "NAME=PATH", "A file or folder for /in/NAME; may repeat"},
       {"--stdin", Arity::optional, "FILE", "The job's standard input"},
       {"--image", Arity::optional, "NAME|DIGEST",
        "The stored image to run on, if the policy says `image = pinned`"},
       {"--guest", Arity::optional, "DIGEST",
        "The guest of a microVM; by default, the one that the home built last"},
       {"--layer", Arity::any_number, "NAME=DIGEST|JOB",
        "A stored layer, or the job that made it; may repeat"},
       {"--expires", Arity::optional, "DURATION",
        "How long the request may wait to start; by default the policy's `approval.valid`"},
       {"--host", Arity::optional, "KEY_ID", "The one host that may run it; by default this one"},
       {"--any-host", Arity::flag, "", "Let each host that trusts the signers run it once"},
       {"--home", Arity::optional, "DIR", "The state folder"}});
  return others;
}

Result<std::map<std::string, std::vector<std::string>>> given_inputs(const Arguments& arguments) {
  std::map<std::string, std::vector<std::string>> inputs;
  for (const std::string& input : arguments.all("--input")) {
    const std::size_t equals = input.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == input.size()) {
      return fail("--input takes NAME=PATH, such as data=sales.csv, not `{}`", input);
    }
    inputs[input.substr(0, equals)].push_back(input.substr(equals + 1));
  }
  return inputs;
}

Result<Proposal> read_proposal(const Arguments& arguments) {
  Proposal proposal{.command = arguments.command,
                    .code = arguments.find("--code"),
                    .inputs = TRY(given_inputs(arguments)),
                    .standard_input = arguments.find("--stdin")};
  if (const auto expires = arguments.find("--expires")) {
    proposal.lifetime = TRY(within("--expires", parse_duration(*expires)));
  }
  proposal.home = arguments.find("--home");
  if (const auto guest = arguments.find("--guest"))
    proposal.guest = TRY(within("--guest", parse_digest(*guest)));
  if (const auto image = arguments.find("--image")) {
    proposal.image = TRY(within("--image", resolve_image(TRY(Home::open(proposal.home)), *image)));
  }
  for (const std::string& layer : arguments.all("--layer")) {
    const std::size_t equals = layer.find('=');
    if (equals == std::string::npos)
      return fail("--layer takes NAME=DIGEST or NAME=JOB, not `{}`", layer);
    if (!proposal.layers.emplace(layer.substr(0, equals), layer.substr(equals + 1)).second)
      return fail("--layer names `{}` twice", layer.substr(0, equals));
  }
  proposal.host = TRY(host_option(arguments));
  return proposal;
}

Envelope announce_request(const FrozenJob& job, const Arguments& arguments) {
  if (!arguments.has("--quiet")) {
    for (const std::string& note : job.notes) print_err("policyc: note: " + printable(note) + "\n");
  }
  return {.payload_type = std::string(request_payload_type),
          .payload = encode_request(job.request),
          .hints = to_json(job.locations)};
}

}  // namespace policyc::compiler
