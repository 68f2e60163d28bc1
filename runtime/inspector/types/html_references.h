// Character references in HTML, such as `&#106;` and `&colon;`.
#pragma once

#include <string>
#include <string_view>

namespace policyc::inspector {

// Decodes all that can stand for syntax in an address or in CSS. A name for a character beyond
// ASCII, such as `&eacute;`, stays as it is.
std::string without_references(std::string_view text);

}  // namespace policyc::inspector
