// What a spreadsheet's formula does beyond calculating.
#pragma once

#include <string_view>

#include "runtime/inspector/types/types.h"

namespace policyc::inspector {

// What it runs or loads, as a phrase. Empty if it does neither. In OpenDocument's formulas a `|`
// separates the rows of an array.
std::string_view active_part_of_formula(std::string_view formula, bool is_open_document);

// SYLK is text that starts with "ID;". Excel opens it as a workbook, even under the name .csv.
// Anything that is not SYLK passes.
Result<> check_sylk(std::string_view bytes, const Permits& permits);

}  // namespace policyc::inspector
