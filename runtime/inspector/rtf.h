// RTF is text, which Word opens under any of its names and whose fields and objects it runs.
#pragma once

#include <string_view>

#include "runtime/inspector/types/types.h"

namespace policyc::inspector {

// Anything that is not RTF passes.
Result<> check_rtf(std::string_view bytes, const Permits& permits);

}  // namespace policyc::inspector
