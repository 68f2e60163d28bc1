#include "runtime/base/base64.h"
#include "runtime/base/file.h"
#include "runtime/base/json.h"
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

TEST_CASE("canonical JSON in pieces is the same text, and no piece is long") {
  std::string accented;
  while (accented.size() < 200'000) accented += "é\n";
  const Json value = Json::Array{std::string(65'536, 'a') + "é" + std::string(300'000, 'b'),
                                 accented, Json::Array(100'000, Json(1))};
  std::string whole;
  write_canonical_json(value, [&](std::string_view piece) {
    CHECK(piece.size() <= 2 * 65'536 + 8);
    whole += piece;
  });
  CHECK(whole == canonical_json(value));
  CHECK(must(parse_json(whole)) == value);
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

}  // namespace
}  // namespace policyc
