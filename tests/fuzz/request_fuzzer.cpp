#include "runtime/format/request.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

void fuzz(std::string_view input) {
  const auto request = require_round_trip(input, parse_request, encode_request);
  if (!request) return;
  require(request->command.empty() == request->opens_session,
          "a request has a command, or else opens a session");
  require(!check_against_bundle(*request, Bundle{}), "an empty bundle admits no request");
}

}  // namespace policyc
