// Path patterns. `*` stays inside one segment; a segment that is just `**` stands for any number of
// segments, so "/a/**" includes "/a". Every other character stands for itself.
#pragma once

#include <string_view>

#include "runtime/base/result.h"

namespace policyc {

inline constexpr std::size_t pattern_length_limit = 1024;

// Refuses empty, "." and ".." segments, control characters, and `**` inside a longer segment.
Result<> check_pattern(std::string_view pattern);
bool has_wildcard(std::string_view pattern);
// Takes time proportional to the product of the two lengths at worst.
bool pattern_matches(std::string_view pattern, std::string_view path);
// For inputs: letter case is ignored after the last dot of the last segment.
bool pattern_matches_any_extension_case(std::string_view pattern, std::string_view path);

}  // namespace policyc
