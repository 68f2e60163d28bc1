#include "runtime/base/text.h"
#include "runtime/evidence/receipt_text.h"
#include "runtime/format/receipt.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

void fuzz(std::string_view input) {
  const auto parsed = require_round_trip(
      input,
      [](std::string_view text) -> Result<Receipt> {
        return parse_statement(TRY(parse_json(text)));
      },
      [](const Receipt& receipt) { return canonical_json(statement_of(receipt)); });
  if (!parsed) return;
  const std::string text =
      evidence::summarise_receipt(*parsed) + evidence::describe_receipt(*parsed);
  require(printable_lines(text) == text, "a receipt cannot control a terminal");
}

}  // namespace policyc
