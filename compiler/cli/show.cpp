#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/describe/describe.h"
#include "compiler/describe/fields.h"
#include "compiler/describe/unusual_grants.h"
#include "compiler/repository/acceptance.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

template <typename Payload>
std::string as_json(const Payload& payload, const Envelope& envelope) {
  Json::Array signers;
  for (const Signature& signature : envelope.signatures) signers.emplace_back(signature.key_id);
  Json json = to_json(payload);
  json.if_object()->insert(
      {{"digest", to_string(digest_of(envelope.payload))}, {"signatures", std::move(signers)}});
  return pretty_json(json);
}

Result<std::string> envelope_text(const Envelope& envelope, bool wants_json) {
  if (envelope.payload_type == bundle_payload_type) {
    const Bundle bundle = TRY(parse_bundle(envelope.payload));
    if (wants_json) return as_json(bundle, envelope);
    return describe_envelope(envelope) + describe_bundle(bundle);
  }
  if (envelope.payload_type == request_payload_type) {
    const Request request = TRY(parse_request(envelope.payload));
    if (wants_json) return as_json(request, envelope);
    return describe_envelope(envelope) + describe_request(request, current_time());
  }
  if (envelope.payload_type == acceptance_payload_type) {
    const Acceptance acceptance = TRY(parse_acceptance(envelope.payload));
    if (wants_json) return as_json(acceptance, envelope);
    std::string text = describe_envelope(envelope) + field("base", acceptance.base);
    for (const AcceptedFile& file : acceptance.files)
      text += field("file", file.name) + field("  accepts", file.findings);
    return text;
  }
  return fail("it is neither a bundle nor a request; `policyrun show` reads receipts");
}

Result<Status> show(const Arguments& arguments) {
  const std::string path = arguments.get("FILE");
  const bool wants_json = arguments.has("--json");
  if (path.ends_with(".pub")) {
    const std::string id = TRY(read_public_key(path)).id();
    print_out(wants_json ? pretty_json(Json::Object{{"key_id", id}}) : id + "\n");
    return Status::fine;
  }
  if (arguments.has("--unusual")) {
    for (const std::string& line :
         unusual_grants(TRY(parse_bundle(TRY(read_envelope(path, bundle_payload_type)).payload))))
      print_out(printable(line) + "\n");
    return Status::fine;
  }
  const Envelope envelope = TRY(read_envelope(path));
  print_out(TRY(within(path, envelope_text(envelope, wants_json))));
  return Status::fine;
}

}  // namespace

Command show_command() {
  return {.name = "show",
          .summary = "Describe a bundle or a request, or print a public key's id",
          .example = "policyc show job.request",
          .options = {{"FILE", Arity::required, "", "A bundle, a request or NAME.pub"},
                      {"--json", Arity::flag, "", "Print every field, as JSON"},
                      {"--unusual", Arity::flag, "",
                       "Print only what is unusual in a bundle's grants"}},
          .run = exit_status_of<show>};
}

}  // namespace policyc::compiler
