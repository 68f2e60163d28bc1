#include "runtime/cli/commands.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/receipt_text.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

Result<int> show(const Arguments& arguments) {
  const std::string name = arguments.get("RECEIPT");
  const bool is_job = !path_exists(name) && is_lower_hex(name, name.size());
  const Envelope envelope = is_job ? TRY(evidence::find_receipt(TRY(home_of(arguments)), name))
                                   : TRY(read_envelope(name, receipt_payload_type));
  const Receipt receipt = TRY(within(name, evidence::receipt_in(envelope)));
  if (const auto file = arguments.find("--save"))
    TRY(replace_file(*file, encode_envelope(envelope)));
  print_out(arguments.has("--json") ? pretty_json(to_json(receipt)) : evidence::describe_receipt(receipt));
  if (is_job && evidence::is_invalidated(TRY(home_of(arguments)), receipt))
    print_err("This job was invalidated.\n");
  return 0;
}

}  // namespace

Command show_command() {
  return {.name = "show",
          .summary = "Read a receipt, without checking its signature",
          .example = "policyrun show receipt.json",
          .options = {{"RECEIPT", Arity::required, "",
                       "A file, or a job's id or its first 8 or more digits"},
                      {"--json", Arity::flag, "", "Print the receipt's predicate"},
                      {"--save", Arity::optional, "FILE", "Also write the signed receipt here"},
                      home_option()},
          .run = reporting<show>};
}

}  // namespace policyc
