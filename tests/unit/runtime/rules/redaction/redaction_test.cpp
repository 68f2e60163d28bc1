#include "runtime/rules/redaction/redaction.h"

#include <algorithm>
#include <random>

#include "runtime/base/base64.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

Redactor redactor_for(const std::string& value) {
  return Redactor(std::vector<SecretValue>{{"token", value}});
}

std::string in_pieces(Redactor& redactor, std::string_view text, std::size_t size) {
  std::string clean;
  for (std::size_t at = 0; at < text.size(); at += size)
    redactor.feed(text.substr(at, size), clean);
  redactor.finish(clean);
  return clean;
}

std::string escaped(std::string_view value, std::string_view prefix) {
  std::string text;
  for (const char byte : value)
    text += fmt::format("{}{:02X}", prefix, static_cast<unsigned char>(byte));
  return text;
}

TEST_CASE("every spelling is masked, wherever the pieces end") {
  for (const std::string value : {"4f9c2e71-d8b3_5a60", "p\"a s\\s%41/w+ord\xc3\xa9"}) {
    std::vector<std::string> texts{escaped(value, "\\u00"), escaped(value, "%")};
    for (const auto& spelling : redactor_for(value).spellings()) texts.push_back(spelling.value);
    for (const std::string& text : texts) {
      for (const std::size_t size : {1UL, 2UL, 7UL, 1000UL}) {
        CAPTURE(text);
        Redactor redactor = redactor_for(value);
        const std::string clean = in_pieces(redactor, "<9%" + text + ">", size);
        CHECK(clean.substr(3) == std::string(text.size(), '*') + ">");
        CHECK(redactor.found() == std::set<std::string>{"token"});
      }
    }
  }
}

TEST_CASE("wrapped base64 is found at every offset") {
  const std::string value = "tok-4f9c2e71d8b35a60";
  for (std::size_t before = 0; before < 120; ++before) {
    const std::string encoded = encode_base64(std::string(before, 'x') + value + "yy");
    std::string text;
    for (std::size_t at = 0; at < encoded.size(); at += 64) text += encoded.substr(at, 64) + "\r\n";
    Redactor redactor = redactor_for(value);
    CHECK(std::ranges::count(in_pieces(redactor, text, 1 + before % 5), '*') >= 25);
  }
}

TEST_CASE("other text passes unchanged, and what waits does not depend on the secret") {
  std::mt19937 random(1);  // NOLINT(cert-*)
  const std::string_view letters = "tok-4f9c%\\\n \"";
  Redactor near = redactor_for("tok-4f9c2e71d8b35a60");
  Redactor far = redactor_for("ZZZZZZZZZZZZZZZZZZZZ");
  std::string text;
  std::string from_near;
  std::string from_far;
  for (int turn = 0; turn < 5000; ++turn) {
    const std::string piece = turn % 7 == 0 ? std::string("tok-4f9c2e71d8b35a6", 1 + random() % 19)
                                            : std::string(1, letters[random() % letters.size()]);
    text += piece;
    near.feed(piece, from_near);
    far.feed(piece, from_far);
    REQUIRE(from_near.size() == from_far.size());
  }
  near.finish(from_near);
  CHECK(from_near == text);
}

TEST_CASE("a value with escapes of both kinds is found in each of its spellings") {
  const Redactor redactor = redactor_for(R"(pass\/"word%41)");
  for (const SecretValue& spelling : redactor.spellings())
    CHECK(redactor.masked(spelling.value) == std::string(spelling.value.size(), '*'));
}

TEST_CASE("a line or an event does not wait, and an endless word waits only in part") {
  Redactor redactor = redactor_for("tok-4f9c2e71d8b35a60");
  for (const char* text : {"ready\n", "data: {\"a\": 1}\n\n", "{\"a\": \"tok-\"}"}) {
    std::string clean;
    redactor.feed(text, clean);
    CHECK(clean == text);
  }
  for (const char letter : {'a', '%', '\\'}) {
    std::string clean;
    Redactor(redactor).feed(std::string(100'000, letter), clean);
    CHECK(clean.size() > 99'000);
  }
}

}  // namespace
}  // namespace policyc
