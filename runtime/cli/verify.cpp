#include "runtime/cli/commands.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/receipt_text.h"
#include "runtime/evidence/verification.h"
#include "runtime/home/home.h"
#include "runtime/base/console.h"

namespace policyc {
namespace {

// `home` is none when the receipt is checked offline.
Result<> check_accepted(const Arguments& arguments, const Receipt& receipt,
                        const std::optional<std::string>& home) {
  if (receipt.self_approved && !arguments.has("--allow-self-approved")) {
    return fail("the job was self-approved; pass --allow-self-approved if that is enough");
  }
  if (home && evidence::is_invalidated(*home, receipt)) return fail("the job was invalidated");
  if (receipt.accepted) return {};
  return fail("the job was not accepted: {}; --no-require-accepted checks the signature alone",
              receipt.termination.detail);
}

Result<Receipt> check(const Arguments& arguments, const Envelope& envelope, const PublicKey& host,
                      const std::optional<std::string>& home) {
  Receipt receipt = TRY(evidence::verify_receipt(envelope, host));
  if (!arguments.has("--no-require-accepted")) TRY(check_accepted(arguments, receipt, home));
  if (const auto folder = arguments.find("--outputs")) TRY(evidence::verify_outputs(receipt, *folder));
  return receipt;
}

Result<int> verify(const Arguments& arguments) {
  if (arguments.has("--require-accepted") && arguments.has("--no-require-accepted"))
    return fail("give --require-accepted or --no-require-accepted, not both");
  std::optional<std::string> home;
  if (!arguments.has("--key")) home = TRY(open_existing_home(arguments.find("--home")));
  const PublicKey host =
      TRY(home ? read_host_public_key(*home) : read_public_key(arguments.get("--key")));
  const auto receipt = check(
      arguments, TRY(read_envelope(arguments.get("RECEIPT"), receipt_payload_type)), host, home);
  if (!receipt) return report(receipt.error(), finding_status);
  print_out(fmt::format("verified{}: {}", arguments.has("--outputs") ? ", with its outputs" : "",
                        evidence::summarise_receipt(*receipt)));
  if (home && evidence::is_invalidated(*home, *receipt)) print_err("This job was invalidated.\n");
  return 0;
}

}  // namespace

Command verify_command() {
  return {
      .name = "verify",
      .summary = "Check offline that a host signed a receipt, and accepted the job",
      .example = "policyrun verify receipt.json --key host.pub --outputs out",
      .options =
          {{"RECEIPT", Arity::required, "", "From `run --receipt`"},
           {"--key", Arity::optional, "HOST.pub", "The host's public key; by default this home's"},
           {"--outputs", Arity::optional, "DIR", "Check that it holds exactly the exported files"},
           {"--allow-self-approved", Arity::flag, "", "Take a receipt from `policyc run` too"},
           {"--require-accepted", Arity::flag, "", "Fail unless the job was accepted; the default"},
           {"--no-require-accepted", Arity::flag, "",
            "Check the signature alone, whatever became of the job"},
           home_option()},
      .run = reporting<verify>};
}

}  // namespace policyc
