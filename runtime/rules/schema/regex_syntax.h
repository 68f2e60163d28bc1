// Whether a text is an ECMA-262 regular expression. Unlike `Regex`, it takes what cannot be matched
// in linear time, and builds nothing from the text.
#pragma once

#include <string_view>

namespace policyc {

// The names of groups and of Unicode properties, and the order within a range, are not checked.
bool is_regex(std::string_view text);

}  // namespace policyc
