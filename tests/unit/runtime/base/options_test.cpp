#include "runtime/base/options.h"

#include "tests/unit/support.h"

namespace policyc {
namespace {

using Words = std::vector<std::string>;

Result<Arguments> parse(const Words& words, bool takes_command = false) {
  return parse_options({.options = {{"FILE", Arity::required, "", ""},
                                    {"-o,--output", Arity::optional, "FILE", ""},
                                    {"--code", Arity::any_number, "PATH", ""},
                                    {"--format", Arity::optional, "FORMAT", "", {"text", "json"}},
                                    {"--quiet", Arity::flag, "", ""}},
                        .takes_command = takes_command},
                       words);
}

TEST_CASE("a value may be written in each usual way") {
  for (const Words& words : {Words{"a", "-o", "-x"}, Words{"-o-x", "a"}, Words{"--output=-x", "a"},
                             Words{"--output", "-x", "--", "a"}}) {
    const Arguments arguments = must(parse(words));
    CHECK(arguments.get("FILE") + arguments.get("--output") == "a-x");
  }
  CHECK(must(parse({"--code", "x", "a", "--code=y=z"})).all("--code") == Words{"x", "y=z"});
  CHECK(must(parse({"--output", "", "a"})).find("--output") == "");
  for (const char* word : {"-", "-1", ""}) CHECK(must(parse({word})).find("FILE") == word);
}

TEST_CASE("nothing after two dashes is an option") {
  CHECK(must(parse({"--", "--quiet"})).get("FILE") == "--quiet");
  const Arguments arguments = must(parse({"a", "--", "--help", "--"}, true));
  CHECK(arguments.command == Words{"--help", "--"});
  CHECK(!arguments.has("--help"));
  CHECK(error_of(parse({"a", "-o", "--", "true"}, true)) == "-o needs its FILE");
}

TEST_CASE("words are taken as they are written") {
  CHECK(must(parse({"[a,b]"})).get("FILE") == "[a,b]");
  CHECK(must(parse({"a", "--code", "[x,y]", "--code", "--code="})).all("--code") ==
        Words{"[x,y]", "--code="});
  CHECK(must(parse({"-o", "--", "--", "--"})).get("FILE") == "--");
  CHECK(must(parse({"a", "--quiet=true", "--quiet"})).has("--quiet"));
  CHECK(error_of(parse({"a", "--quiet="})) == "--quiet takes no value");
  CHECK(error_of(parse({"a", "--output="})) == "--output needs its FILE");
  for (const char* word : {"-help", "-ho"}) CHECK(error_of(parse({word})) == "-h takes no value");
  CHECK(error_of(parse({"---x", "a"})) == "The following argument was not expected: ---x");
}

TEST_CASE("wrong usage is named, unless help is asked for") {
  CHECK(error_of(parse({})) == "FILE is required");
  CHECK(error_of(parse({"a", "b", "--out"})).ends_with("not expected: b --out"));
  CHECK(error_of(parse({"a", "--output"})) == "--output needs its FILE");
  CHECK(error_of(parse({"--output=", "a"})) == "--output needs its FILE");
  CHECK(error_of(parse({"a", "-ox", "--output=y"})) == "--output may be given only once");
  CHECK(error_of(parse({"a", "--quiet=no"})) == "--quiet takes no value");
  CHECK(error_of(parse({"a", "--format=x"})) == "--format: x not in {text,json}");
  CHECK(must(parse({"--unknown", "-h"})).has("--help"));
}

}  // namespace
}  // namespace policyc
