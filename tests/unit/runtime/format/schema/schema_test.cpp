#include "runtime/format/schema/schema.h"

#include "runtime/format/schema/regex.h"
#include "runtime/support/file.h"
#include "runtime/support/text.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

Json read_json(const std::string& path) {
  return must(parse_json(must(read_file(path, mebibytes(4)))));
}

std::string violations(std::string_view schema, const Json& value) {
  std::vector<std::string> lines;
  for (const auto& found : must(Schema::parse(schema)).validate(value))
    lines.push_back(to_string(found));
  return join(lines, "\n");
}

std::string check_text(std::string_view schema, std::string_view value) {
  return violations(schema, must(parse_json(value)));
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
  const Result<Schema> schema = Schema::compile(document);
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
    CHECK(schema->validate(*test.find("data")).empty() == *test.find("valid")->if_bool());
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
    CHECK_FALSE(must(Schema::compile(read_json(*path))).validate(Json::Object{}).empty());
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
    CHECK(error_of(Schema::parse(schema)).substr(0, start.size()) == start);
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

TEST_CASE("violations are bounded in count and length") {
  const std::string text(10'000, 'x');
  const std::string found = violations(R"({"additionalProperties": {"items": {"type": "null"}}})",
                                       Json::Object{{text, Json::Array(100, text)}});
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
  CHECK(violations(R"({"uniqueItems": true})", items).empty());
  items.emplace_back(7.0);
  CHECK(violations(R"({"uniqueItems": true})", items).contains("items 7 and 100000 are equal"));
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
