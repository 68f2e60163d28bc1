#include "runtime/broker/dialer.h"
#include "runtime/broker/keyring.h"
#include "tests/unit/support.h"

namespace policyc::broker {
namespace {

TEST_CASE("a route holds only addresses that were judged, and one bad address refuses it") {
  const Address open = must(parse_address("11.0.0.1"));
  CHECK(Route::judge("a.test", {open}, {})->addresses() == std::vector{open});
  const auto mixed = Route::judge("a.test", {open, must(parse_address("::ffff:10.0.0.1"))}, {});
  REQUIRE(!mixed);
  CHECK(to_string(mixed.error().address) == "10.0.0.1");
}

TEST_CASE("a secret becomes a header until its lifetime is over") {
  Keyring keyring;
  const SecretRule bearer{.name = "a", .header = "X-Key: Token {}"};
  REQUIRE(keyring.add(bearer, "12345678", net::never));
  CHECK(must(keyring.header_for("a")) == net::Field{"X-Key", "Token 12345678"});
  REQUIRE(keyring.add({.name = "b", .basic_user = "u"}, "abcdefgh", monotonic_time()));
  CHECK(keyring.header_for("b").error().message.contains("lifetime"));
  CHECK(!keyring.add(bearer, "12345678\r\nHost: other", net::never));
}

}  // namespace
}  // namespace policyc::broker
