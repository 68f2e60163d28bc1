// A list of byte strings as one string: each part comes after its length. Both ends are from one
// build.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

void add_part(std::string& bytes, std::string_view part);
std::string joined_parts(const std::vector<std::string>& parts);
// Nothing if a length does not fit.
std::optional<std::vector<std::string>> split_parts(std::string_view bytes);

}  // namespace policyc
