#include "runtime/cli/commands.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/receipt_text.h"
#include "runtime/evidence/verification.h"
#include "runtime/format/home.h"
#include "runtime/support/console.h"

namespace policyc {
namespace {

Result<Receipt> check(const Arguments& arguments, const Envelope& envelope, const PublicKey& host) {
  Receipt receipt = TRY(verify_receipt(envelope, host));
  if (receipt.self_approved && !arguments.has("--allow-self-approved")) {
    return fail("the job was self-approved; pass --allow-self-approved if that is enough");
  }
  if (!arguments.has("--key") && is_invalidated(TRY(home_of(arguments)), receipt))
    return fail("the job was invalidated");
  if (!receipt.accepted && arguments.has("--require-accepted")) {
    return fail("the job was not accepted: {}", receipt.termination.detail);
  }
  if (const auto folder = arguments.find("--outputs")) TRY(verify_outputs(receipt, *folder));
  return receipt;
}

Result<int> verify(const Arguments& arguments) {
  const auto key_file = arguments.find("--key");
  const PublicKey host = key_file ? TRY(read_public_key(*key_file))
                                  : TRY(read_host_public_key(TRY(home_of(arguments))));
  const auto receipt =
      check(arguments, TRY(read_envelope(arguments.get("RECEIPT"), receipt_payload_type)), host);
  if (!receipt) return report(receipt.error(), finding_status);
  print_out(fmt::format("verified{}: {}", arguments.has("--outputs") ? ", with its outputs" : "",
                        summarise_receipt(*receipt)));
  return 0;
}

}  // namespace

Command verify_command() {
  return {
      .name = "verify",
      .summary = "Check offline that a host signed a receipt",
      .example = "policyrun verify receipt.json --key host.pub --outputs out --require-accepted",
      .options =
          {{"RECEIPT", Arity::required, "", "From `run --receipt`"},
           {"--key", Arity::optional, "HOST.pub", "The host's public key; by default this home's"},
           {"--outputs", Arity::optional, "DIR", "Check that it holds exactly the exported files"},
           {"--allow-self-approved", Arity::flag, "", "Take a receipt from `policyc run` too"},
           {"--require-accepted", Arity::flag, "", "Fail unless the job was accepted"},
           home_option()},
      .run = reporting<verify>};
}

}  // namespace policyc
