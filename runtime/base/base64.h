#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace policyc {

std::string encode_base64(std::string_view bytes);
// Takes the standard or the URL-safe alphabet, as DSSE asks, with or without padding. Unused bits
// must be zero.
std::optional<std::string> decode_base64(std::string_view text);

}  // namespace policyc
