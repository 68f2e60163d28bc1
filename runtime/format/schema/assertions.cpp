#include "runtime/format/schema/assertions.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "runtime/format/schema/values.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

using enum SchemaKeyword;

constexpr std::size_t shown_choice_limit = 8;

// A limit on a number, or on the size of another kind of value.
struct Bound {
  SchemaKeyword keyword;
  std::string_view kind;
  std::string_view unit;
  bool upper;
  bool inclusive = true;
};

constexpr auto bounds = std::to_array<Bound>({
    {minimum, "number", "", false},
    {maximum, "number", "", true},
    {exclusive_minimum, "number", "", false, false},
    {exclusive_maximum, "number", "", true, false},
    {min_length, "string", "character", false},
    {max_length, "string", "character", true},
    {min_items, "array", "item", false},
    {max_items, "array", "item", true},
    {min_properties, "object", "member", false},
    {max_properties, "object", "member", true},
});

const Bound* find_bound(const SchemaRule& rule) {
  const auto* bound = std::ranges::find(bounds, rule.row->keyword, &Bound::keyword);
  return bound == bounds.end() ? nullptr : bound;
}

std::size_t size_of(const Json& value) {
  if (value.if_array()) return value.if_array()->size();
  if (value.if_object()) return value.if_object()->size();
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(*value.if_string(), starts_character));
}

bool is_within_bound(const Bound& bound, const Json& limit, const Json& value) {
  if (value.kind_name() != bound.kind) return true;
  const long double amount = value.is_number() ? value.number() : size_of(value);
  if (amount == limit.number()) return bound.inclusive;
  return (amount < limit.number()) == bound.upper;
}

SchemaViolation explain_bound(const Bound& bound, const Json& limit, const Json& value) {
  const std::string relation = bound.inclusive ? (bound.upper ? "at most " : "at least ")
                                               : (bound.upper ? "less than " : "more than ");
  if (value.is_number()) return {"", relation + describe_json(limit), describe_json(value)};
  return {"", relation + count_of(static_cast<std::size_t>(*limit.if_integer()), bound.unit),
          count_of(size_of(value), bound.unit)};
}

bool has_type(const Json& value, const std::string& name) {
  if (name == "integer") return value.is_number() && is_multiple_of(value, 1);
  return value.kind_name() == name;
}

// The indexes of two equal items. Sorting keeps this from being quadratic.
std::optional<std::pair<std::size_t, std::size_t>> find_twins(const Json::Array& array) {
  std::vector<std::size_t> order(array.size());
  std::iota(order.begin(), order.end(), 0);
  const auto item = [&](std::size_t index) -> const Json& { return array[index]; };
  std::ranges::stable_sort(order, json_precedes, item);
  const auto first = std::ranges::adjacent_find(order, {}, item);
  if (first == order.end()) return std::nullopt;
  return std::pair(first[0], first[1]);
}

const Json* find_missing(const Json& names, const Json& object) {
  for (const Json& name : *names.if_array()) {
    if (object.find(*name.if_string()) == nullptr) return &name;
  }
  return nullptr;
}

// A member that is present although one that it depends on is not.
const std::string* find_unsupported(const Json& name_lists, const Json& object) {
  for (const auto& [name, needed] : *name_lists.if_object()) {
    if (object.find(name) && find_missing(needed, object)) return &name;
  }
  return nullptr;
}

std::string describe_types(const Json::Array& names) {
  std::vector<std::string> phrases;
  for (const Json& name : names) {
    const std::string& word = *name.if_string();
    const bool vowel = word == "integer" || word == "array" || word == "object";
    phrases.push_back(word == "null" ? word : (vowel ? "an " : "a ") + word);
  }
  return join(phrases, " or ");
}

std::string describe_choice(const Json& choice) {
  if (!choice.if_array() && !choice.if_object()) return describe_json(choice);
  return printable(shortened(canonical_json(choice), 80));
}

std::string describe_choices(const Json::Array& choices) {
  if (choices.empty()) return "nothing, as the `enum` is empty";
  std::vector<std::string> shown;
  for (std::size_t index = 0; index < std::min(choices.size(), shown_choice_limit); ++index) {
    shown.push_back(describe_choice(choices[index]));
  }
  const std::size_t more = choices.size() - shown.size();
  return "one of " + join(shown, ", ") + (more == 0 ? "" : fmt::format(" and {} more", more));
}

}  // namespace

bool assertion_holds(const SchemaRule& rule, const Json& value) {
  switch (rule.row->keyword) {
    case type:
      return std::ranges::any_of(*rule.value.if_array(), [&](const Json& name) {
        return has_type(value, *name.if_string());
      });
    case constant:
      return value == rule.value;
    case enumeration:
      return std::ranges::binary_search(*rule.value.if_array(), value, json_precedes);
    case multiple_of:
      return !value.is_number() || is_multiple_of(value, rule.value);
    case pattern:
      return !value.if_string() || rule.patterns.front().occurs_in(*value.if_string());
    case unique_items:
      return !value.if_array() || !*rule.value.if_bool() || !find_twins(*value.if_array());
    case required:
      return !value.if_object() || !find_missing(rule.value, value);
    case dependencies:
      return !find_unsupported(rule.value, value);
    default:
      const Bound* bound = find_bound(rule);
      return bound == nullptr || is_within_bound(*bound, rule.value, value);
  }
}

std::uint64_t assertion_cost(const SchemaRule& rule, const Json& value) {
  switch (rule.row->keyword) {
    case enumeration:
    case unique_items:
      return weight_of(value);
    case pattern:
    case min_length:
    case max_length:
      return value.if_string() ? weight_of(value) : 0;
    case constant:
    case required:
    case dependencies:
      return weight_of(rule.value);
    default:
      return 0;
  }
}

SchemaViolation explain_assertion(const SchemaRule& rule, const Json& value) {
  const auto expected = [&](std::string what) {
    return SchemaViolation{"", std::move(what), describe_json(value)};
  };
  switch (rule.row->keyword) {
    case type:
      return expected(describe_types(*rule.value.if_array()));
    case constant:
      return expected(describe_choice(rule.value));
    case enumeration:
      return expected(describe_choices(*rule.value.if_array()));
    case multiple_of:
      return expected("a multiple of " + describe_json(rule.value));
    case pattern:
      return expected("a match for the pattern " + describe_json(rule.value));
    case unique_items: {
      const auto [first, second] = *find_twins(*value.if_array());
      return {"", "unique items", fmt::format("that items {} and {} are equal", first, second)};
    }
    case required:
      return {"", "the property " + describe_json(*find_missing(rule.value, value)),
              "an object without it"};
    case dependencies: {
      const std::string& name = *find_unsupported(rule.value, value);
      const Json& missing = *find_missing(*rule.value.find(name), value);
      return {"",
              fmt::format("the property {} beside {}", describe_json(missing), describe_json(name)),
              "an object without it"};
    }
    default:
      return explain_bound(*find_bound(rule), rule.value, value);
  }
}

}  // namespace policyc
