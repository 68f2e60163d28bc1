// Parsed, a JSON value of two bytes takes about a hundred, and each caller may have many calls at
// once. So both transports count a message's values before they parse it.
#pragma once

#include <cstddef>
#include <string_view>

namespace policyc::gateway {

inline constexpr std::size_t json_value_limit = 100'000;

bool has_too_many_values(std::string_view json);

}  // namespace policyc::gateway
