// SYLK is text that starts with "ID;". Excel opens it as a workbook, even under the name .csv.
#pragma once

#include <string_view>

#include "runtime/inspector/types/types.h"

namespace policyc::inspector {

// Anything that is not SYLK passes.
Result<> check_sylk(std::string_view bytes, const Permits& permits);

}  // namespace policyc::inspector
