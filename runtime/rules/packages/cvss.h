// The base score of a CVSS vector.
#pragma once

#include <optional>
#include <string_view>

namespace policyc {

// In tenths, of a vector of version 3.0 or 3.1. Nothing for any other.
std::optional<int> cvss_base_score(std::string_view vector);

}  // namespace policyc
