#include "runtime/base/json_document.h"

#include "runtime/rules/postconditions/judge.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

TEST_CASE("a document takes the same texts as parse_json, with the same values") {
  const std::string deep = std::string(128, '[') + std::string(128, ']');
  for (const std::string text :
       {"0", " -0.5E+2\n", "\xef\xbb\xbf[]", "[[],{},[[1],2],3]", "1e308", "1e-400", deep.c_str(),
        R"({"b": {"z": null, "": [true, false]}, "a": "\u00e9\ud83d\ude00é\/\\\n\u0000"})"}) {
    CHECK(must(parse_json(to_string(must(JsonDocument::parse(text)).root()))) ==
          must(parse_json(text)));
  }
  for (const std::string text : {"",
                                 "[",
                                 "[1,]",
                                 "[,1]",
                                 "[1 2]",
                                 "{,}",
                                 R"({"a"})",
                                 R"({"a":1,})",
                                 "{a:1}",
                                 "01",
                                 "1.",
                                 ".1",
                                 "-",
                                 "+1",
                                 "1e",
                                 "1e309",
                                 "nul",
                                 "NaN",
                                 "1 1",
                                 "\"a",
                                 "\"\n\"",
                                 "\"\xff\"",
                                 "\"\xed\xa0\x80\"",
                                 R"("\x")",
                                 "\"\\",
                                 R"("\u12")",
                                 R"("\ud83d")",
                                 R"("\ude00\ud83d")",
                                 R"({"a": 1, "b": 2, "\u0061": 3})",
                                 ("[" + deep + "]").c_str()}) {
    INFO(text);
    CHECK_FALSE(JsonDocument::parse(text));
    CHECK_FALSE(parse_json(text));
  }
}

TEST_CASE("a document's refusal names the place and the cause") {
  CHECK(error_of(JsonDocument::parse("[1,\n 2 3]")) ==
        "not valid JSON: at line 2, column 4: expected `,` or `]`");
  CHECK(error_of(JsonDocument::parse("[")).contains("unexpected end of input"));
  CHECK(error_of(JsonDocument::parse("1e-9999999999")).contains("out of range"));
  CHECK(error_of(JsonDocument::parse("0." + std::string(json_number_length_limit, '1')))
            .contains("more than 4096 characters"));
}

TEST_CASE("postconditions tell large numbers apart") {
  const auto item = [](int index) {
    return Term{Operation::member, {}, {{Operation::output, "a"}, {Operation::literal, index}}};
  };
  const auto outcome = [&](Operation operation) {
    return judge_documents(
        {.test = {operation, {}, {item(0), item(1)}}}, {},
        {{"a", must(JsonDocument::parse("[18446744073709551616, 18446744073709551617]"))}});
  };
  CHECK(outcome(Operation::less).holds);
  CHECK(outcome(Operation::equal).detail ==
        "output.a[0] is 18446744073709551616, output.a[1] is 18446744073709551617");
}

}  // namespace
}  // namespace policyc
