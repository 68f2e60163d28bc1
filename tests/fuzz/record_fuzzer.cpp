#include "runtime/evidence/record.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

void fuzz(std::string_view input) {
  static const PrivateKey key = PrivateKey::generate();
  const auto record = evidence::parse_record(input);
  if (!record) return;
  require(!evidence::is_signed_by(*record, key.public_key()),
          "a record verifies under no stranger's key");

  const std::string line = evidence::sign_record(*record, key);
  require(!line.contains('\n'), "a record is one line");
  const evidence::Record again =
      required(evidence::parse_record(line), "a written record can be read");
  require(evidence::is_signed_by(again, key.public_key()),
          "reading a record keeps what was signed");
  if (const auto envelope = evidence::envelope_in(again)) {
    required(parse_json(envelope->payload), "a stored receipt is JSON");
  }
}

}  // namespace policyc
