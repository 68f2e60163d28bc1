#include "runtime/format/bundle.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

void fuzz(std::string_view input) {
  const auto bundle = require_round_trip(input, parse_bundle, encode_bundle);
  if (!bundle) return;
  require(*parse_bundle(encode_bundle(*bundle)) == *bundle, "writing a bundle loses nothing");
}

}  // namespace policyc
