// Every keyword that a schema may use.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/base/json_document.h"

namespace policyc {

enum class SchemaDraft : std::uint8_t { draft7, draft2020, both };

// In the order of checking: cheap ones first, and last those that depend on what the others saw.
enum class SchemaKeyword : std::uint8_t {
  inert,  // an annotation, an identifier or a store of definitions
  type,
  constant,
  enumeration,
  multiple_of,
  minimum,
  maximum,
  exclusive_minimum,
  exclusive_maximum,
  min_length,
  max_length,
  pattern,
  format,
  min_items,
  max_items,
  unique_items,
  min_properties,
  max_properties,
  required,
  dependencies,
  reference,
  properties,
  pattern_properties,
  additional_properties,
  property_names,
  prefix_items,
  items,
  contains,
  min_contains,
  max_contains,
  all_of,
  any_of,
  one_of,
  negation,
  condition,
  consequence,
  alternative,
  unevaluated_items,
  unevaluated_properties,
};

// What a keyword's value must be.
enum class KeywordShape : std::uint8_t {
  anything,
  boolean,
  string,
  number,
  divisor,
  count,
  list,
  types,
  names,
  pattern,
  format,
  reference,
  schema,
  schema_list,
  schema_map,
  pattern_map,
  names_map,
  names_or_schema_map,
};

struct SchemaKeywordRow {
  std::string_view name;
  SchemaKeyword keyword;
  KeywordShape shape;
  SchemaDraft draft = SchemaDraft::both;
};

std::string_view to_string(SchemaDraft draft);

// The row for the member `name` of the object `schema`, if its value has the row's shape.
// Subschemas inside the value are not examined.
Result<const SchemaKeywordRow*> find_schema_keyword(JsonView schema, std::string_view name,
                                                    SchemaDraft draft);
// Do the keyword's subschemas judge the value itself, rather than a part of it?
bool applies_in_place(SchemaKeyword keyword);

}  // namespace policyc
