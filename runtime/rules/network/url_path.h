// The path of a URL: its one spelling, and the many ways in which servers read it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc {

inline constexpr std::size_t escape_depth_limit = 3;  // "%25252f"
inline constexpr std::size_t path_readings_limit = 64;

// Decodes once. A "%" that starts no escape stays.
std::string percent_decoded(std::string_view text);
std::string with_upper_escapes(std::string_view path);

// As Url::path has it. Refuses a path that has a dot or empty segment in any reading.
Result<std::string> normalise_url_path(std::string_view path);

enum class Parameters : std::uint8_t { kept, may_be_dropped };

// The path, and whatever these steps make of it in any order: decoding each segment, taking a
// decoded slash or backslash for a separator, and dropping ";parameters". A decoded slash that is
// still inside its segment is written as NUL, which no path can hold.
Result<std::vector<std::string>> path_readings(std::string_view path, Parameters parameters);

}  // namespace policyc
