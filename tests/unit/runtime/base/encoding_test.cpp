#include "runtime/base/base64.h"
#include "runtime/format/envelope.h"
#include "runtime/rules/patterns/pattern.h"
#include "runtime/base/file.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

using namespace std::string_literals;

std::string canonical(std::string_view text) { return canonical_json(must(parse_json(text))); }

TEST_CASE("canonical JSON passes the RFC 8785 test data") {
  const auto data = shared_data("jcs");
  if (!data) return;
  const auto names = must(list_folder(*data + "/input"));
  CHECK(names.size() >= 6);
  for (const auto& name : names) {
    const auto read = [&](std::string_view side) {
      return must(read_file(fmt::format("{}/{}/{}", *data, side, name), mebibytes(1)));
    };
    CHECK(canonical(read("input")) == read("output"));
  }
}

TEST_CASE("numbers are written as ECMAScript writes them") {
  CHECK(canonical("[-0.0, 1.0, 1e20, 1e21, 1e-6, 1.5e-7, -12.25, 9007199254740993, 5e-324]") ==
        "[0,1,100000000000000000000,1e+21,0.000001,1.5e-7,-12.25,9007199254740992,5e-324]");
}

TEST_CASE("JSON is strict and bounded") {
  CHECK(error_of(parse_json(R"({"a": 1, "a": 2})")).contains("appears twice"));
  CHECK(error_of(parse_json(std::string(100'000, '['))).contains("nested more than 128"));
  for (const std::string& bad :
       {"1 2"s, "1\0"s, "\"\xff\""s, R"("\ud800")"s, "1e999"s, ""s, "[1,]"s}) {
    CHECK(error_of(parse_json(bad)).starts_with("not valid JSON"));
  }
}

TEST_CASE("pretty JSON is safe on a terminal") {
  CHECK(pretty_json(Json::Object{{"a", Json::Array{"\x1b\xc2\x9b"}}}) ==
        "{\n  \"a\": [\n    \"\\u001b\\u009b\"\n  ]\n}\n");
}

TEST_CASE("base64") {
  for (const auto& [bytes, text] :
       {std::pair{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}, {"\xfb\xff", "+/8="}}) {
    CHECK(encode_base64(bytes) == text);
    CHECK(decode_base64(text) == bytes);
  }
  CHECK(decode_base64("-_8") == "\xfb\xff");
  for (const char* bad : {"Zh==", "Z", "Zg=", "Z g=", "====", "Zg==Zg=="})
    CHECK(!decode_base64(bad));
}

TEST_CASE("the DSSE test vector") {
  const auto path = shared_data("dsse/protocol-test-vector.json");
  if (!path) return;
  const Json vector = must(parse_json(must(read_file(*path, mebibytes(1)))));
  const Envelope envelope = must(parse_envelope(canonical_json(*vector.find("envelope"))));
  CHECK(envelope.payload == *vector.find("body")->if_string());
  CHECK(signed_bytes(envelope) == *vector.find("pae")->if_string());
}

TEST_CASE("a signature covers the payload and its type") {
  const PrivateKey key = must(PrivateKey::from_pem(PrivateKey::generate().pem()));
  const PublicKey known = must(parse_public_key(key.public_key().pem()));
  Envelope envelope{"type", "payload"};
  envelope.sign(key);
  envelope.sign(key);
  CHECK(envelope.signatures.size() == 1);
  CHECK(must(parse_envelope(encode_envelope(envelope))).is_signed_by(known));
  CHECK(!envelope.is_signed_by(PrivateKey::generate().public_key()));
  CHECK(!Envelope{"type ", "payload", envelope.signatures}.is_signed_by(known));
  CHECK(!Envelope{"type", "Payload", envelope.signatures}.is_signed_by(known));
  CHECK(error_of(parse_public_key(key.pem())).contains("give the .pub file"));
}

TEST_CASE("patterns") {
  CHECK(pattern_matches("/a/**", "/a"));
  CHECK(pattern_matches("/a/**/c*e", "/a/x/y/cde"));
  CHECK(pattern_matches("*", ".hidden"));
  CHECK(!pattern_matches("*.csv", "a/b.csv"));
  CHECK(!pattern_matches("/a/**", "/ab"));
  CHECK(!pattern_matches("/a", "a"));
  CHECK(!pattern_matches("*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(200, 'a')));
  CHECK(pattern_matches_any_extension_case("**/*.csv", "A/B.CSV"));
  CHECK(!pattern_matches_any_extension_case("a.csv", "A.csv"));
  for (const char* bad : {"", "a//b", "../a", "a**", "a\n", "a/"}) CHECK(!check_pattern(bad));
}

}  // namespace
}  // namespace policyc
