// What counts as active content in HTML and SVG: whatever runs code, or loads something without a
// click. Values arrive from a parser, with their entities already decoded.
#pragma once

#include "runtime/inspector/types/types.h"

namespace policyc {

constexpr std::string_view svg_namespace = "http://www.w3.org/2000/svg";
constexpr std::string_view xhtml_namespace = "http://www.w3.org/1999/xhtml";

// Names are in lower case, without a prefix.
void judge_element(std::string_view element, Findings& findings);
void judge_attribute(std::string_view element, std::string_view name, std::string_view value,
                     Findings& findings);
void judge_css(std::string_view css, Findings& findings);

// Whether a click on a link to this address only leads to a page or a new mail.
bool is_plain_link(std::string_view address);

}  // namespace policyc
