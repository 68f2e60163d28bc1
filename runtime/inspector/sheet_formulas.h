// What a spreadsheet's formula does beyond calculating.
#pragma once

#include <string_view>

namespace policyc::inspector {

// What it runs or loads, as a phrase. Empty if it does neither. In OpenDocument's formulas a `|`
// separates the rows of an array.
std::string_view active_part_of_formula(std::string_view formula, bool is_open_document);

}  // namespace policyc::inspector
