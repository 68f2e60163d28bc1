#include "runtime/gateway/http/response.h"

#include <algorithm>
#include <string>

#include "tests/unit/support.h"

namespace policyc::gateway {
namespace {

TEST_CASE("a JSON body has its stated length, and a long one comes in short pieces") {
  for (const std::size_t repeats : {1U, 500'000U}) {
    std::string output;
    for (std::size_t count = 0; count < repeats; ++count) output += "é\x01\"a";
    const Json value = Json::Object{{"text", output}};
    const Body body = json_body(value);
    std::string sent;
    std::size_t longest = 0;
    body.write([&](std::string_view piece) {
      sent += piece;
      longest = std::max(longest, piece.size());
    });
    CHECK((sent == canonical_json(value) + "\n"));
    CHECK(body.length.bytes == sent.size());
    CHECK(longest <= kibibytes(256).bytes);
  }
}

}  // namespace
}  // namespace policyc::gateway
