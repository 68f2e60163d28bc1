#include "runtime/format/envelope.h"
#include "runtime/format/request.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

void fuzz(std::string_view input) {
  const auto envelope = require_round_trip(input, parse_envelope, encode_envelope);
  if (!envelope) return;
  require(signed_bytes(*parse_envelope(encode_envelope(*envelope))) == signed_bytes(*envelope),
          "rewriting an envelope keeps what its signatures cover");
  if (const auto locations = parse_file_locations(envelope->hints)) {
    required(parse_file_locations(to_json(*locations)), "written hints can be read");
  }
}

}  // namespace policyc
