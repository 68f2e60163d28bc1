// What JSON Schema needs to know about JSON values.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/format/json.h"

namespace policyc {

// Some total order in which exactly the equal values are equivalent.
std::weak_ordering compare_json(const Json& left, const Json& right);
inline bool json_precedes(const Json& left, const Json& right) {
  return compare_json(left, right) < 0;
}
// In decimal, as people write them: 0.3 is a multiple of 0.1. The divisor is above 0.
bool is_multiple_of(const Json& number, const Json& divisor);
// Roughly the work of reading the value or text once.
std::uint64_t weight_of(const Json& value);
std::uint64_t weight_of_text(std::string_view text);
// Short and printable: `12`, `"abc"`, `an array of 3 items`.
std::string describe_json(const Json& value);
// The JSON pointer of a member or item, shortened for messages.
std::string child_pointer(std::string_view pointer, std::string_view name);

}  // namespace policyc
