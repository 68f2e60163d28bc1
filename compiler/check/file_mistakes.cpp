// The readers of JSON, schemas and YARA quote what they stumble on. Their messages are therefore
// only used to choose one of the phrases below, and to find a position:
//
//     at /db/hunter2: unknown keyword "hunter2"      becomes      line 4, column 5: unknown keyword
#include "compiler/check/file_mistakes.h"

#include <algorithm>
#include <set>
#include <span>

#include "compiler/diagnostics/sources.h"
#include "runtime/base/text.h"
#include "runtime/rules/scan/scan.h"
#include "runtime/rules/schema/schema.h"
#include "runtime/rules/schema/values.h"

namespace policyc::compiler {
namespace {

struct Mistake {
  std::string_view phrase;     // in the reader's message
  std::string_view wording{};  // if the phrase alone would not do
};

constexpr Mistake json_mistakes[] = {
    {"is NUL", "it holds a NUL byte"},
    {"is nested more than", "it is nested too deeply"},
    {"number overflow", "a number is too large"},
    {"unexpected end of input", "it ends too early"},
    {"ill-formed UTF-8", "it is not UTF-8 text"},
    {"invalid string"},
    {"invalid number"},
    {"expected end of input", "something follows the value"},
    {"parsing object key", "expected a key in double quotes"},
    {"parsing object separator", "expected `:`"},
    {"parsing object", "expected `,` or `}`"},
    {"parsing array", "expected `,` or `]`"},
    {"parsing value", "expected a value"},
};

constexpr Mistake schema_mistakes[] = {
    {"is misspelt", "this format is misspelt (names are like \"date-time\" and \"email\")"},
    {"significant digits", "`multipleOf` has at most 37 significant digits"},
    {"unknown keyword", "unknown keyword (a note of your own may start with \"x-\")"},
    {"expected a schema (an object, true or false)"},
    {"expected true or false"},
    {"expected a string"},
    {"expected a number above 0"},
    {"expected a number"},
    {"expected a whole number, 0 or more"},
    {"expected an array of property names"},
    {"expected an array of one or more schemas"},
    {"expected an array"},
    {"expected an object"},
    {"expected null, boolean, integer, number, string, array, object or a list of these"},
    {"only drafts 7 and 2020-12 are supported"},
    {"in draft 2020-12 an `$id` has no fragment; use `$anchor`"},
    {"in draft 2020-12 a list of item schemas is written `prefixItems`"},
    {"(`$schema` chooses)", "this keyword belongs to the other draft (`$schema` chooses)"},
    {"beside `$ref`", "draft 7 ignores this keyword beside `$ref`; put both in an `allOf`"},
    {"two subschemas", "two subschemas have this name"},
    {"is in another document", "this refers to another document; copy that schema into `$defs`"},
    {"leads to no schema", "this reference leads to no schema"},
    {"references lead in a circle back to this schema"},
    {"there are more than", "there are too many subschemas"},
    {"the schema's patterns are too large together"},
    {"look-ahead and look-behind are not supported"},
    {"back-references and octal escapes are not supported"},
    {"flags are not supported", "flags in a pattern are not supported"},
    {"the Unicode property", "this pattern has a Unicode property that is not supported"},
    {"a repetition may count to", "a repetition in this pattern counts too far"},
    {"cannot enforce the pattern", "this pattern is malformed, too large or not supported"},
    {"a URI", "this URI is malformed or too long"},
};

constexpr Mistake scan_mistakes[] = {
    {"there is no rule that is not private"},
    {"includes are disabled"},
    {"the module \"", "a module is not available; use dex, dotnet, elf, hash, macho, math or pe"},
    {"unknown module"},
    {"unexpected end of file"},
    {"syntax error"},
    {"undefined string"},
    {"undefined identifier"},
    {"unreferenced string"},
    {"duplicated", "a name or a modifier is repeated"},
    {"unterminated", "a string, a regular expression or a comment is not closed"},
    {"invalid regular expression"},
    {"invalid hex string"},
    {"invalid field name"},
    {"invalid modifier"},
    {"illegal escape sequence"},
    {"non-ascii character"},
    {"empty string"},
    {"wrong arguments", "wrong arguments for a function"},
    {"wrong type"},
    {"type mismatch"},
    {"YARA cannot start"},
};

std::string kind_of(std::string_view message, std::span<const Mistake> known,
                    std::string_view otherwise) {
  for (const auto& [phrase, wording] : known) {
    if (message.contains(phrase)) return std::string(wording.empty() ? phrase : wording);
  }
  return std::string(otherwise);
}

// "line 3, column 5: " or "line 3: ", if `message` has that after `opening`.
std::string stated_position(std::string_view message, std::string_view opening) {
  if (!message.starts_with(std::string(opening) + "line ")) return "";
  message.remove_prefix(opening.size());
  return std::string(message.substr(0, message.find(':'))) + ": ";
}

std::string position_of(std::string_view text, std::size_t offset) {
  Sources sources;
  const auto begin = static_cast<std::uint32_t>(offset);
  const auto [line, column] = sources.position({sources.add("", text), begin, begin});
  return fmt::format("line {}, column {}: ", line, column);
}

// A member of an object, or an item of an array.
struct Place {
  std::string pointer;
  std::size_t offset = 0;
  bool is_repeated_key = false;
};

// The first place in JSON text that is wanted. The text must be well formed as far as that.
std::optional<std::size_t> find_place(std::string_view text, const auto& is_wanted) {
  struct Container {
    std::string pointer;
    bool is_array = false;
    std::set<std::string> names{};
  };
  std::vector<Container> open;
  Place latest;
  bool awaits_entry = false;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    const char letter = text[end = at];
    if (std::string_view(" \t\r\n").contains(letter)) continue;
    if (letter == '"') {
      for (++end; end < text.size() && text[end] != '"'; ++end) end += text[end] == '\\' ? 1 : 0;
    }
    const bool closes = letter == ']' || letter == '}';
    if (awaits_entry && !closes && !open.empty()) {
      Container& parent = open.back();
      const Json key = parent.is_array ? Json(std::to_string(parent.names.size()))
                                       : parse_json(text.substr(at, end + 1 - at)).value_or(Json());
      const std::string name = key.if_string() != nullptr ? *key.if_string() : "";
      latest = {child_pointer(parent.pointer, name), at, !parent.names.insert(name).second};
      if (is_wanted(latest)) return at;
    }
    const bool opens = letter == '[' || letter == '{';
    if (opens) open.push_back({latest.pointer, letter == '['});
    if (closes && !open.empty()) open.pop_back();
    awaits_entry = opens || letter == ',';
  }
  return std::nullopt;
}

std::string json_mistake(std::string_view text, std::string_view message) {
  if (message.starts_with("the key ")) {
    const auto offset = find_place(text, [](const Place& place) { return place.is_repeated_key; });
    return position_of(text, offset.value_or(0)) + "this key appears twice";
  }
  return stated_position(message, "not valid JSON: at ") +
         "not valid JSON: " + kind_of(message, json_mistakes, "a syntax error");
}

}  // namespace

std::optional<std::string> find_schema_mistake(std::string_view text) {
  const Result<Json> document = parse_json(text);
  if (!document) return json_mistake(text, document.error().message);
  // `Json` has rounded its numbers.
  const Result<JsonDocument> exact = JsonDocument::parse(text);
  if (!exact) {
    return stated_position(exact.error().message, "not valid JSON: at ") +
           "a number is too long or too small";
  }
  const Result<Schema> schema = Schema::compile(*exact);
  if (schema) return std::nullopt;
  const std::string& message = schema.error().message;
  const auto offset = find_place(text, [&](const Place& place) {
    return message.starts_with(fmt::format("at {}: ", printable(place.pointer)));
  });
  return position_of(text, offset.value_or(0)) +
         kind_of(message, schema_mistakes, "this cannot be enforced");
}

std::optional<std::string> find_scan_mistake(std::string_view text) {
  if (find_invalid_utf8(text) || text.contains('\0')) return "it is not UTF-8 text";
  const Result<> checked = check_scan_rules(text);
  if (checked) return std::nullopt;
  const std::string& message = checked.error().message;
  return stated_position(message, "") +
         kind_of(message, scan_mistakes, "YARA cannot compile the rules");
}

}  // namespace policyc::compiler
