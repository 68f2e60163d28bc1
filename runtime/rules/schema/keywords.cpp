#include "runtime/rules/schema/keywords.h"

#include <algorithm>
#include <array>

#include "runtime/base/decimal.h"
#include "runtime/rules/schema/values.h"

namespace policyc {
namespace {

using Keyword = SchemaKeyword;
using Shape = KeywordShape;
using Row = SchemaKeywordRow;
using enum SchemaDraft;

constexpr auto rows = std::to_array<Row>({
    {"$schema", Keyword::inert, Shape::string},
    {"$id", Keyword::inert, Shape::string},
    {"$anchor", Keyword::inert, Shape::string, draft2020},
    {"$dynamicAnchor", Keyword::inert, Shape::string, draft2020},
    {"$defs", Keyword::inert, Shape::schema_map},
    {"definitions", Keyword::inert, Shape::schema_map},
    {"$comment", Keyword::inert, Shape::string},
    {"title", Keyword::inert, Shape::string},
    {"description", Keyword::inert, Shape::string},
    {"default", Keyword::inert, Shape::anything},
    {"examples", Keyword::inert, Shape::list},
    {"deprecated", Keyword::inert, Shape::boolean},
    {"readOnly", Keyword::inert, Shape::boolean},
    {"writeOnly", Keyword::inert, Shape::boolean},
    {"contentEncoding", Keyword::inert, Shape::string},
    {"contentMediaType", Keyword::inert, Shape::string},
    {"contentSchema", Keyword::inert, Shape::schema, draft2020},

    {"type", Keyword::type, Shape::types},
    {"const", Keyword::constant, Shape::anything},
    {"enum", Keyword::enumeration, Shape::list},
    {"multipleOf", Keyword::multiple_of, Shape::divisor},
    {"minimum", Keyword::minimum, Shape::number},
    {"maximum", Keyword::maximum, Shape::number},
    {"exclusiveMinimum", Keyword::exclusive_minimum, Shape::number},
    {"exclusiveMaximum", Keyword::exclusive_maximum, Shape::number},
    {"minLength", Keyword::min_length, Shape::count},
    {"maxLength", Keyword::max_length, Shape::count},
    {"pattern", Keyword::pattern, Shape::pattern},
    {"format", Keyword::format, Shape::format},

    {"minItems", Keyword::min_items, Shape::count},
    {"maxItems", Keyword::max_items, Shape::count},
    {"uniqueItems", Keyword::unique_items, Shape::boolean},
    {"prefixItems", Keyword::prefix_items, Shape::schema_list, draft2020},
    {"items", Keyword::items, Shape::schema},
    {"additionalItems", Keyword::items, Shape::schema, draft7},
    {"contains", Keyword::contains, Shape::schema},
    {"minContains", Keyword::min_contains, Shape::count, draft2020},
    {"maxContains", Keyword::max_contains, Shape::count, draft2020},
    {"unevaluatedItems", Keyword::unevaluated_items, Shape::schema, draft2020},

    {"minProperties", Keyword::min_properties, Shape::count},
    {"maxProperties", Keyword::max_properties, Shape::count},
    {"required", Keyword::required, Shape::names},
    {"dependencies", Keyword::dependencies, Shape::names_or_schema_map, draft7},
    {"dependentRequired", Keyword::dependencies, Shape::names_map, draft2020},
    {"dependentSchemas", Keyword::dependencies, Shape::schema_map, draft2020},
    {"properties", Keyword::properties, Shape::schema_map},
    {"patternProperties", Keyword::pattern_properties, Shape::pattern_map},
    {"additionalProperties", Keyword::additional_properties, Shape::schema},
    {"propertyNames", Keyword::property_names, Shape::schema},
    {"unevaluatedProperties", Keyword::unevaluated_properties, Shape::schema, draft2020},

    {"$ref", Keyword::reference, Shape::reference},
    {"$dynamicRef", Keyword::reference, Shape::reference, draft2020},
    {"allOf", Keyword::all_of, Shape::schema_list},
    {"anyOf", Keyword::any_of, Shape::schema_list},
    {"oneOf", Keyword::one_of, Shape::schema_list},
    {"not", Keyword::negation, Shape::schema},
    {"if", Keyword::condition, Shape::schema},
    {"then", Keyword::consequence, Shape::schema},
    {"else", Keyword::alternative, Shape::schema},
});

constexpr Row extension_row{"x-", Keyword::inert, Shape::anything};
// In draft 7 a list under `items` is what 2020-12 calls `prefixItems`, and `additionalItems` has a
// meaning only beside such a list.
constexpr Row item_list_row{"items", Keyword::prefix_items, Shape::schema_list};
constexpr Row idle_additional_items_row{"additionalItems", Keyword::inert, Shape::schema};

bool is_list_of(JsonView value, bool (*fits)(JsonView)) {
  return value.is_array() && std::ranges::all_of(value.parts(), fits);
}

bool is_string(JsonView value) { return value.is_string(); }
bool is_names(JsonView value) { return is_list_of(value, is_string); }
bool is_filled_list(JsonView value) { return value.is_array() && value.part_count() != 0; }

bool is_type_name(JsonView value) {
  constexpr std::array names{"null", "boolean", "integer", "number", "string", "array", "object"};
  return is_string(value) && std::ranges::find(names, value.text()) != names.end();
}

bool is_types(JsonView value) {
  return is_type_name(value) ||
         (is_filled_list(value) && is_list_of(value, is_type_name) && value.part_count() <= 7);
}

Result<> check_shape(Shape shape, JsonView value) {
  const auto need = [&](bool fits, std::string_view wanted) -> Result<> {
    if (fits) return {};
    return fail("expected {}, found {}", wanted, describe_json(value));
  };
  switch (shape) {
    case Shape::anything:
    case Shape::schema:
      return {};
    case Shape::boolean:
      return need(value.is_bool(), "true or false");
    case Shape::string:
    case Shape::pattern:
    case Shape::format:
    case Shape::reference:
      return need(is_string(value), "a string");
    case Shape::number:
      return need(value.is_number(), "a number");
    case Shape::divisor:
      TRY(need(value.is_number() && Decimal(value.text()).is_positive(), "a number above 0"));
      return need(Decimal(value.text()).digit_count() <= Decimal::divisor_digit_limit,
                  fmt::format("at most {} significant digits", Decimal::divisor_digit_limit));
    case Shape::count:
      return need(value.integer() >= 0, "a whole number, 0 or more");
    case Shape::list:
      return need(value.is_array(), "an array");
    case Shape::types:
      return need(is_types(value),
                  "null, boolean, integer, number, string, array, object or a list of these");
    case Shape::names:
      return need(is_names(value), "an array of property names");
    case Shape::schema_list:
      return need(is_filled_list(value), "an array of one or more schemas");
    case Shape::schema_map:
    case Shape::pattern_map:
      return need(value.is_object(), "an object");
    case Shape::names_map:
    case Shape::names_or_schema_map:
      TRY(need(value.is_object(), "an object"));
      for (std::size_t index = 0; index < value.part_count(); ++index) {
        const JsonView member = value.part(index);
        if (shape == Shape::names_or_schema_map && !member.is_array()) continue;
        TRY(within(describe_json(value.name(index)), check_shape(Shape::names, member)));
      }
      return {};
  }
  broken_invariant("a keyword has no shape");
}

Result<const Row*> find_row(JsonView schema, std::string_view name, SchemaDraft draft) {
  if (name.starts_with(extension_row.name)) return &extension_row;
  const bool lists_items = schema.find("items").value_or(JsonView()).is_array();
  if (name == "items" && lists_items) {
    if (draft == draft7) return &item_list_row;
    return fail("in draft 2020-12 a list of item schemas is written `prefixItems`");
  }
  if (name == "additionalItems" && draft == draft7 && !lists_items) {
    return &idle_additional_items_row;
  }
  const auto* row = std::ranges::find(rows, name, &Row::name);
  if (row == rows.end()) {
    return fail("unknown keyword {} (a note of your own may start with \"x-\")",
                describe_text(name));
  }
  if (row->draft != both && row->draft != draft) {
    return fail("`{}` belongs to {}, and this schema is {} (`$schema` chooses)", name,
                to_string(row->draft), to_string(draft));
  }
  return row;
}

}  // namespace

std::string_view to_string(SchemaDraft draft) {
  return draft == draft7 ? "draft 7" : "draft 2020-12";
}

Result<const Row*> find_schema_keyword(JsonView schema, std::string_view name, SchemaDraft draft) {
  const Row* row = TRY(find_row(schema, name, draft));
  TRY(check_shape(row->shape, schema.find(name).value_or(JsonView())));
  // Generators write a `format` beside a `$ref`, and mean it.
  const bool constrains = row->keyword != Keyword::inert && row->keyword != Keyword::reference &&
                          row->keyword != Keyword::format;
  if (draft == draft7 && constrains && schema.find("$ref")) {
    return fail("draft 7 ignores `{}` beside `$ref`; put both in an `allOf`", name);
  }
  return row;
}

bool applies_in_place(Keyword keyword) {
  return keyword == Keyword::reference || keyword == Keyword::dependencies ||
         (keyword >= Keyword::all_of && keyword <= Keyword::alternative);
}

}  // namespace policyc
