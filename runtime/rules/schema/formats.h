// The values of `format` that are checked. Any other is a note, as the standard says.
#pragma once

#include <string_view>

#include "runtime/base/json_document.h"

namespace policyc {

struct SchemaFormat;

// Null for a format that cannot be checked.
const SchemaFormat* find_schema_format(std::string_view name);
// For a name that differs from a known one only in case and punctuation, such as `datetime`.
bool is_misspelt_format(std::string_view name);
// A format is about strings or about numbers, and a value of another kind has it.
bool has_format(JsonView value, const SchemaFormat& format);

}  // namespace policyc
