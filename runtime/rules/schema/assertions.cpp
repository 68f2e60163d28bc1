#include "runtime/rules/schema/assertions.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "runtime/base/decimal.h"
#include "runtime/base/text.h"
#include "runtime/rules/schema/values.h"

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

bool is_within_bound(const Bound& bound, JsonView limit, JsonView value) {
  if (value.kind_name() != bound.kind) return true;
  const std::weak_ordering order =
      value.is_number() ? value <=> limit
                        : static_cast<std::int64_t>(value.length()) <=> limit.integer().value_or(0);
  return order == 0 ? bound.inclusive : (order < 0) == bound.upper;
}

SchemaViolation explain_bound(const Bound& bound, JsonView limit, JsonView value) {
  const std::string relation = bound.inclusive ? (bound.upper ? "at most " : "at least ")
                                               : (bound.upper ? "less than " : "more than ");
  if (value.is_number()) return {"", relation + describe_json(limit), describe_json(value)};
  return {"",
          relation + count_of(static_cast<std::size_t>(limit.integer().value_or(0)), bound.unit),
          count_of(value.length(), bound.unit)};
}

bool has_type(JsonView value, std::string_view name) {
  if (name != "integer") return value.kind_name() == name;
  return value.kind() == JsonKind::integer ||
         (value.is_number() && Decimal(value.text()).is_whole());
}

// The indexes of two equal items. Sorting keeps this from being quadratic.
std::optional<std::pair<std::size_t, std::size_t>> find_twins(JsonView array) {
  std::vector<std::uint32_t> order(array.part_count());
  std::iota(order.begin(), order.end(), 0);
  const auto item = [&](std::uint32_t index) { return array.part(index); };
  std::ranges::stable_sort(order, {}, item);
  const auto first = std::ranges::adjacent_find(order, {}, item);
  if (first == order.end()) return std::nullopt;
  return std::pair(first[0], first[1]);
}

std::optional<JsonView> find_missing(JsonView names, JsonView object) {
  for (const JsonView name : names.parts()) {
    if (!object.find(name.text())) return name;
  }
  return std::nullopt;
}

// The names of a member that is present, and of one that it depends on and that is not.
std::optional<std::pair<JsonView, JsonView>> find_unsupported(JsonView needs, JsonView object) {
  for (std::size_t index = 0; index < needs.part_count(); ++index) {
    if (!needs.part(index).is_array() || !object.find(needs.name(index).text())) continue;
    const std::optional<JsonView> missing = find_missing(needs.part(index), object);
    if (missing) return std::pair(needs.name(index), *missing);
  }
  return std::nullopt;
}

std::uint64_t weight_of_name_lists(JsonView needs) {
  std::uint64_t weight = 0;
  for (const JsonView need : needs.parts()) weight += need.is_array() ? weight_of(need) : 1;
  return weight;
}

std::string describe_types(const std::vector<JsonView>& names) {
  std::vector<std::string> phrases;
  for (const JsonView name : names) {
    const std::string word(name.text());
    const bool vowel = word == "integer" || word == "array" || word == "object";
    phrases.push_back(word == "null" ? word : (vowel ? "an " : "a ") + word);
  }
  return join(phrases, " or ");
}

std::string describe_choice(JsonView choice) {
  if (!choice.is_array() && !choice.is_object()) return describe_json(choice);
  return printable(shortened(to_string(choice), 80));
}

std::string describe_choices(const std::vector<JsonView>& choices) {
  if (choices.empty()) return "nothing, as the `enum` is empty";
  std::vector<std::string> shown;
  for (std::size_t index = 0; index < std::min(choices.size(), shown_choice_limit); ++index) {
    shown.push_back(describe_choice(choices[index]));
  }
  const std::size_t more = choices.size() - shown.size();
  return "one of " + join(shown, ", ") + (more == 0 ? "" : fmt::format(" and {} more", more));
}

}  // namespace

bool assertion_holds(const SchemaRule& rule, JsonView value) {
  switch (rule.row->keyword) {
    case type:
      return std::ranges::any_of(rule.choices,
                                 [&](JsonView name) { return has_type(value, name.text()); });
    case constant:
      return value == rule.value;
    case enumeration:
      return std::ranges::binary_search(rule.choices, value);
    case multiple_of:
      return !value.is_number() || Decimal(value.text()).is_multiple_of(Decimal(rule.value.text()));
    case pattern:
      return !value.is_string() || rule.patterns.front().occurs_in(value.text());
    case format:
      return rule.format == nullptr || has_format(value, *rule.format);
    case unique_items:
      return !value.is_array() || !rule.value.is_true() || !find_twins(value);
    case required:
      return !value.is_object() || !find_missing(rule.value, value);
    case dependencies:
      return !find_unsupported(rule.value, value);
    default:
      const Bound* bound = find_bound(rule);
      return bound == nullptr || is_within_bound(*bound, rule.value, value);
  }
}

std::uint64_t assertion_cost(const SchemaRule& rule, JsonView value) {
  switch (rule.row->keyword) {
    case enumeration:
    case unique_items:
      return weight_of(value);
    case constant:
    case required:
      return weight_of(rule.value);
    case dependencies:
      return weight_of_name_lists(rule.value);
    case pattern:
    case format:
    case min_length:
    case max_length:
      return value.is_string() || value.is_number() ? weight_of(value) : 0;
    default:
      return value.is_number() ? weight_of(value) - 1 : 0;
  }
}

SchemaViolation explain_assertion(const SchemaRule& rule, JsonView value) {
  const auto expected = [&](std::string what) {
    return SchemaViolation{"", std::move(what), describe_json(value)};
  };
  switch (rule.row->keyword) {
    case type:
      return expected(describe_types(rule.choices));
    case constant:
      return expected(describe_choice(rule.value));
    case enumeration:
      return expected(describe_choices(rule.choices));
    case multiple_of:
      return expected("a multiple of " + describe_json(rule.value));
    case pattern:
      return expected("a match for the pattern " + describe_json(rule.value));
    case format:
      return expected("the format " + describe_json(rule.value));
    case unique_items: {
      const auto [first, second] = find_twins(value).value();
      return {"", "unique items", fmt::format("that items {} and {} are equal", first, second)};
    }
    case required:
      return {"", "the property " + describe_json(find_missing(rule.value, value).value()),
              "an object without it"};
    case dependencies: {
      const auto [name, missing] = find_unsupported(rule.value, value).value();
      return {"",
              fmt::format("the property {} beside {}", describe_json(missing), describe_json(name)),
              "an object without it"};
    }
    default:
      return explain_bound(*find_bound(rule), rule.value, value);
  }
}

}  // namespace policyc
