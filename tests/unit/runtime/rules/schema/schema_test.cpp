#include "runtime/rules/schema/schema.h"

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/rules/schema/regex.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

Json read_json(const std::string& path) {
  return must(parse_json(must(read_file(path, mebibytes(4)))));
}

std::string violations(std::string_view schema, const JsonDocument& value) {
  std::vector<std::string> lines;
  for (const auto& found : must(Schema::parse(schema)).validate(value))
    lines.push_back(to_string(found));
  return join(lines, "\n");
}

std::string check_text(std::string_view schema, std::string_view value) {
  return violations(schema, must(JsonDocument::parse(value)));
}

std::string violations(std::string_view schema, const Json& value) {
  return violations(schema, JsonDocument(value));
}

struct Tally {
  std::size_t decided = 0;
  std::size_t refused = 0;
  std::size_t remote = 0;
};

void run_group(const Json& group, const char* draft, Tally& tally) {
  Json document = *group.find("schema");
  if (document.if_object()) document.if_object()->emplace("$schema", draft);
  const Json::Array& cases = *group.find("tests")->if_array();
  const Result<Schema> schema = Schema::compile(JsonDocument(document));
  if (!schema) {
    const std::string& why = schema.error().message;
    const bool remote = why.contains("another document") || why.contains("only drafts");
    // A local reference that we failed to resolve must not pass for a remote one.
    const std::string text = canonical_json(document);
    const bool plausible = text.contains("//localhost:1234/") || text.contains(R"("$ref":"http)");
    (remote && plausible ? tally.remote : tally.refused) += cases.size();
    return;
  }
  for (const Json& test : cases) {
    INFO(canonical_json(document), " on ", canonical_json(*test.find("data")));
    // Here a `format` is checked.
    const bool is_valid = *test.find("valid")->if_bool() &&
                          !test.find("description")->if_string()->contains("only an annotation");
    CHECK(schema->validate(JsonDocument(*test.find("data"))).empty() == is_valid);
    ++tally.decided;
  }
}

TEST_CASE("the JSON Schema Test Suite gets no wrong verdict") {
  const std::map<std::string, const char*> drafts{
      {"draft7", "http://json-schema.org/draft-07/schema#"},
      {"draft2020-12", "https://json-schema.org/draft/2020-12/schema"}};
  for (const auto& [name, uri] : drafts) {
    const auto folder = shared_data("json-schema/" + name);
    if (!folder) return;
    Tally tally;
    for (const std::string& file : must(list_folder(*folder))) {
      const Json groups = read_json(*folder + "/" + file);
      for (const Json& group : *groups.if_array()) run_group(group, uri, tally);
    }
    MESSAGE(fmt::format("{}: {} decided, {} refused, {} need a remote document", name,
                        tally.decided, tally.refused, tally.remote));
    CHECK(tally.decided * 100 >= (tally.decided + tally.refused) * 97);
    CHECK(tally.remote * 20 < tally.decided);
  }
}

TEST_CASE("real schemas compile, and refuse an empty object") {
  for (const std::string name : {"evidence-bundle.json", "radiohound-v0.json"}) {
    const auto path = shared_data("schemas-real/" + name);
    if (!path) return;
    CHECK_FALSE(must(Schema::compile(JsonDocument(read_json(*path))))
                    .validate(JsonDocument(Json::Object{}))
                    .empty());
  }
}

TEST_CASE("what cannot be enforced is refused with its place") {
  const std::map<std::string, std::string> refusals{
      {R"({"properties": {"a/b": {"minimun": 1}}})",
       "at /properties/a~1b/minimun: unknown keyword"},
      {R"({"$defs": {"unused": {"typ": 1}}})", "at /$defs/unused/typ: unknown keyword"},
      {R"({"type": "int"})", "at /type: expected null, boolean"},
      {R"({"minLength": -1})", "at /minLength: expected a whole number"},
      {R"({"multipleOf": 0})", "at /multipleOf: expected a number above 0"},
      {R"({"multipleOf": 340282366920938463463374607431768211456})",
       "at /multipleOf: expected at most 37 significant digits"},
      {R"({"items": {"format": "datetime"}})", "at /items/format: the format \"datetime\" is"},
      {R"({"required": true})", "at /required: expected an array of property names"},
      {R"({"dependentRequired": {"a": [1]}})", "at /dependentRequired: \"a\": expected an array"},
      {R"({"allOf": [true, 3]})", "at /allOf/1: expected a schema"},
      {R"({"items": [true]})", "at /items: in draft 2020-12 a list"},
      {R"({"dependencies": {}})", "at /dependencies: `dependencies` belongs to draft 7"},
      {R"({"pattern": "(a"})", "at /pattern: cannot enforce the pattern \"(a\""},
      {R"({"$ref": "other.json"})", "at /$ref: \"other.json\" is in another document"},
      {R"({"$ref": "#/const", "const": {}})", "at /$ref: \"#/const\" leads to no schema"},
      {R"({"not": {"$ref": "#"}})", "at /not: references lead in a circle"},
      {R"({"$anchor": "a", "not": {"$anchor": "a"}})", "at /not/$anchor: two subschemas"},
      {R"({"$schema": "http://json-schema.org/draft-04/schema#"})", "at /$schema: only drafts"},
      {R"({"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#", "minimum": 1})",
       "at /minimum: draft 7 ignores `minimum` beside `$ref`"},
      {"[]", "at the top: expected a schema"},
  };
  for (const auto& [schema, start] : refusals) {
    CHECK(error_of(Schema::compile(must(JsonDocument::parse(schema)))).substr(0, start.size()) ==
          start);
  }
  CHECK(check_text(R"({"title": "a", "format": "date", "x-note": {"typ": 1}})", "1").empty());
}

TEST_CASE("a violation says where, what was expected and what was found") {
  CHECK(check_text(R"({"properties": {"rows": {"items": {"type": ["integer", "null"]}}}})",
                   R"({"rows": [1, "x"]})") ==
        R"(at /rows/1: expected an integer or null, found "x")");
  CHECK(check_text(R"({"required": ["a"], "additionalProperties": false})", R"({"\u001b": 1})") ==
        "at the top: expected the property \"a\", found an object without it\n"
        "at /\\x1b: expected no such property, found 1");
  CHECK(check_text(R"({"maxLength": 1})", R"("éé")") ==
        "at the top: expected at most 1 character, found 2 characters");
  CHECK(check_text(R"({"maximum": 9007199254740992})", "9007199254740993") ==
        "at the top: expected at most 9007199254740992, found 9007199254740993");
  CHECK(check_text(R"({"items": {"multipleOf": 0.01}})", "[19.99, 0.07, 1e300, 0.075]") ==
        "at /3: expected a multiple of 0.01, found 0.075");
}

TEST_CASE("whole numbers are exact at any size") {
  const std::vector<std::array<std::string, 2>> neighbours{
      {"9007199254740992", "9007199254740993"},
      {"9007199254740992.0", "9007199254740993.0"},
      {"9007199254740992", "9007199254740992.5"},
      {"9223372036854775807", "9223372036854775808"},
      {"-9223372036854775809", "-9223372036854775808"},
      {"18446744073709551615", "18446744073709551616"},
      {"18446744073709551616", "1.8446744073709551617e19"},
      {"1e40", "1" + std::string(39, '0') + "1"},
      {"1", "1.00000000000000000001"},
      {"-1e-400", "-0"}};
  for (const auto& [low, high] : neighbours) {
    // Whether the lower and then the higher passes.
    const auto passing = [&](std::string_view keyword, const std::string& argument) {
      const std::string schema = fmt::format(R"({{"{}": {}}})", keyword, argument);
      return std::string{"-+"[check_text(schema, low).empty()],
                         "-+"[check_text(schema, high).empty()]};
    };
    INFO(low, " and ", high);
    CHECK(passing("maximum", low) == "+-");
    CHECK(passing("minimum", high) == "-+");
    CHECK(passing("exclusiveMaximum", high) == "+-");
    CHECK(passing("exclusiveMinimum", low) == "-+");
    CHECK(passing("const", low) == "+-");
    CHECK(passing("enum", "[2, " + high + "]") == "-+");
    CHECK(check_text(R"({"uniqueItems": true})", fmt::format("[[{}], [{}]]", low, high)).empty());
  }
  CHECK(check_text(R"({"uniqueItems": true})", "[1e20, 100000000000000000000]").contains("equal"));
  CHECK(check_text(R"({"items": {"multipleOf": 2}})",
                   "[18446744073709551616, 18446744073709551617]") ==
        "at /1: expected a multiple of 2, found 18446744073709551617");
  CHECK(check_text(R"({"items": {"multipleOf": 18446744073709551616}})", "[1e64, 1e63]")
            .starts_with("at /1:"));
  CHECK(check_text(R"({"items": {"type": "integer"}})", "[1e30, 2.0, 9007199254740992.5]")
            .starts_with("at /2:"));
}

TEST_CASE("a fraction is the double that it spells") {
  CHECK(check_text(R"({"const": 0.1, "maximum": 0.1, "multipleOf": 0.01})", "0.10000000000000001")
            .empty());
  CHECK_FALSE(check_text(R"({"maximum": 0.1})", "0.10000000000000002").empty());
}

TEST_CASE("a format is checked") {
  struct Examples {
    std::string format;
    std::vector<Json> good, bad;
  };
  const std::vector<Examples> all{
      {"date",
       {"2024-02-29", "2000-02-29", 5},
       {"2100-02-29", "2026-04-31", "2026-13-01", "2026-1-01", "2026-01-01\n", ""}},
      {"time",
       {"08:30:06.25z", "23:59:60Z", "15:59:60-08:00"},
       {"08:30:06", "24:00:00Z", "22:59:60Z", "23:59:60+01:00", "01:02:03+24:00"}},
      {"date-time",
       {"2026-01-02T03:04:05+01:00"},
       {"2026-01-02 03:04:05Z", "2026-02-30T03:04:05Z", "2026-01-02T03:04:05", "2026-01-02"}},
      {"duration",
       {"P1Y2M3DT4H5M6S", "PT36H", "P2W"},
       {"P", "PT", "P1YT", "P1Y2W", "PT1D", "P2D1Y"}},
      {"email",
       {"a.b+c@example.org", R"("a @b"@x)", "a@[192.0.2.1]", "a@[IPv6:::1]"},
       {"a", "a..b@x", ".a@x", "a@b=c", "a@[192.0.2.300]", "a@x, b@x"}},
      {"idn-email", {"실례@실례.테스트", "a@example.org"}, {"é", "é é@x", "a@-é"}},
      {"idn-hostname",
       {"실례.테스트", "l·l", "a-1。b"},
       {"", "-é", "é-", "a b", "\u0300a", "é..a"}},
      {"uuid4", {"2eb8aa08-aa98-41ea-b4aa-73b441d16380"}, {"2eb8aa08-aa98-11ea-b4aa-73b441d16380"}},
      {"hostname",
       {"a-1.example", "1x", std::string(63, 'a')},
       {"", "-a", "a-", "a_b", "a.", "é", std::string(64, 'a'),
        join(std::vector<std::string>(128, "a"), ".")}},
      {"ipv4",
       {"0.10.199.255"},
       {"1.2.3", "1.2.3.256", "01.2.3.4", "1.2.3.4/8", std::string("1.2.3.4\0", 8)}},
      {"ipv6",
       {"::", "1::", "1:2:3:4:5:6:7:8", "1::8", "::ffff:1.2.3.4", "1:2:3:4:5:6:7::"},
       {":::", "1::2::3", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8", "12345::", "::1%eth0"}},
      {"uri",
       {"https://u@[::1]:8/a%20b?c=/#d", "urn:a:b", "file:///a", "a:"},
       {"/a", "//a", "http://a b", "http://a/%2", "http://a:b/", "http://é"}},
      {"uri-reference", {"", "../a?b", "//a", "#a", "a/b:c"}, {"a b", "\\a", "1:b", "#a#b"}},
      {"iri", {"http://é/😀"}, {"/é", "http://é b"}},
      {"iri-reference", {"/é"}, {"é\\"}},
      {"uri-template", {"/a{?b,c*}{d:3}"}, {"/a{b", "{}"}},
      {"uuid", {"2EB8AA08-aa98-11ea-b4aa-73b441d16380"}, {"2eb8aa08aa9811eab4aa73b441d16380"}},
      {"json-pointer", {"", "/", "/a~0/~1é\n"}, {"a", "/~", "/~2", "#/a"}},
      {"relative-json-pointer", {"0", "1/a", "2#"}, {"", "01", "/a", "0##"}},
      {"regex",
       {"", R"(^(?<a>[\]x]+?)\k<a>(?!b)|\p{L}{2,}$)"},
       {"(a", "a)", "[a", "*a", "a**", "(?i)a", "\\a", "a\\", "(?P<a>b)"}},
      {"byte", {"", "YQ==", "YWJj"}, {"YQ", "Y Q="}},
      {"int32", {-2147483648LL, 2147483647, "text"}, {2147483648LL, 0.5}},
      {"uint64", {0, 1e19}, {-1, 2e19}}};
  for (const auto& [format, good, bad] : all) {
    const std::string schema = fmt::format(R"({{"format": "{}"}})", format);
    for (const Json& value : good) CHECK(violations(schema, value) == "");
    for (const Json& value : bad) {
      CHECK_MESSAGE(violations(schema, value).contains("the format"), canonical_json(value));
    }
  }
}

TEST_CASE("an unknown format is a note, and so is a misspelt one in a signed bundle") {
  CHECK(Schema::compile(must(JsonDocument::parse(R"({"format": "colour"})"))).has_value());
  CHECK_FALSE(Schema::compile(must(JsonDocument::parse(R"({"format": "e-mail"})"))).has_value());
  CHECK(check_text(R"({"format": "e-mail"})", R"("x")").empty());
  CHECK(check_text(R"({"format": "colour"})", R"("x")").empty());
}

TEST_CASE("violations are bounded in count and length") {
  const std::string text(10'000, 'x');
  const std::string found = violations(R"({"additionalProperties": {"items": {"type": "null"}}})",
                                       Json(Json::Object{{text, Json::Array(100, text)}}));
  CHECK(split(found, '\n').size() == schema_violation_limit);
  CHECK(found.size() < 400 * schema_violation_limit);
}

// Each level refers to the next `fan_out` times, and the last refuses everything.
std::string layered_under_not(int levels, std::size_t fan_out) {
  std::string definitions;
  for (int level = 0; level < levels; ++level) {
    const std::vector next(fan_out, fmt::format(R"({{"$ref": "#/$defs/{}"}})", level + 1));
    definitions += fmt::format(R"("{}": {{"anyOf": [{}]}},)", level, join(next, ","));
  }
  return fmt::format(R"({{"not": {{"$ref": "#/$defs/0"}}, "$defs": {{{} "{}": false}}}})",
                     definitions, levels);
}

TEST_CASE("running out of work or depth rejects, under `not` too") {
  CHECK(violations(layered_under_not(8, 2), 1).empty());
  CHECK(violations(layered_under_not(60, 2), 1).contains("work limit"));
  CHECK(violations(layered_under_not(100, 1), 1).empty());
  CHECK(violations(layered_under_not(2000, 1), 1).contains("work limit"));
  CHECK(violations(R"({"$dynamicAnchor": "a", "not": {"$dynamicRef": "#a"}})", 1)
            .contains("work limit"));
  CHECK(check_text(R"({"anyOf": [{"items": {"$ref": "#"}}]})",
                   std::string(120, '[') + std::string(120, ']'))
            .empty());
}

TEST_CASE("uniqueItems decides a long array") {
  Json::Array items;
  for (int number = 0; number < 100'000; ++number) items.emplace_back(number);
  CHECK(violations(R"({"uniqueItems": true})", Json(items)).empty());
  items.emplace_back(7.0);
  CHECK(
      violations(R"({"uniqueItems": true})", Json(items)).contains("items 7 and 100000 are equal"));
}

TEST_CASE("patterns mean what they do in ECMA-262") {
  struct Example {
    std::string pattern, matching, other;
  };
  const std::vector<Example> examples{
      {"^a.$", "aé", "a\r"},
      {"^a$", "a", "a\n"},
      {R"(^\s+$)", "\v\u00a0\ufeff", "\u200b"},
      {R"(^[\S]$)", "\u200b", "\u2003"},
      {R"(^\d\w$)", "1_", "\u0661a"},
      {R"(^\u00e9\u{1F600}\uD83D\uDE00\x41\cJ$)", "é😀😀A\n", "e"},
      {R"(^[\w-.]+$)", "a-b.c", "a,b"},
      {R"(^[+-]?[a-c\b]$)", "-\b", ",a"},
      {"^[[:alpha:]]$", ":]", "b"},
      {"^[^]$|a[]", "\n", "ab"},
      {"^(?<year>a{02}){1,}?}$", "aaaa}", "aaa}"},
      {R"(^\p{Letter}\P{Nd}\p{Script=Greek}$)", "éxα", "éxa"},
      {R"(\bis\b\/)", "it is/", "this/"},
  };
  for (const Example& example : examples) {
    INFO(example.pattern);
    const Regex regex = must(Regex::compile(example.pattern));
    CHECK(regex.occurs_in(example.matching));
    CHECK_FALSE(regex.occurs_in(example.other));
  }
  for (const std::string pattern :
       {"(?=a)", "(?<!a)b", R"((a)\1)", "(?i)a", R"(\Aa\z)", "a{,3}", "a{1001}", "a{1,99999999999}",
        "a++", "[a", "[z-a]", "a\\", R"(\uD83D)", R"(\p{Emoji})", "(a{1000}){1000}"}) {
    INFO(pattern);
    CHECK_FALSE(Regex::compile(pattern));
  }
}

}  // namespace
}  // namespace policyc
