#include "runtime/format/receipt.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

void fuzz(std::string_view input) {
  require_round_trip(
      input,
      [](std::string_view text) -> Result<Receipt> {
        return parse_statement(TRY(parse_json(text)));
      },
      [](const Receipt& receipt) { return canonical_json(statement_of(receipt)); });
}

}  // namespace policyc
