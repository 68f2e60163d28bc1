// What JSON Schema needs to know about JSON values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/base/json_document.h"

namespace policyc {

// Roughly the work of reading the value or text once.
std::uint64_t weight_of(JsonView value);
std::uint64_t weight_of_text(std::string_view text);
// Short and printable: `12`, `"abc"`, `an array of 3 items`.
std::string describe_json(JsonView value);
std::string describe_text(std::string_view text);
// The JSON pointer of a member or item, shortened for messages.
std::string child_pointer(std::string_view pointer, std::string_view name);

}  // namespace policyc
