// A `hide` is about a file, not about one of its names.
#pragma once

#include "compiler/analysis/layout.h"

namespace policyc::compiler {

// Hides each hidden file wherever else a mount would show it. False if nothing had to change.
bool hide_everywhere(Places& places, ImageKind image, Diagnostics& errors);

}  // namespace policyc::compiler
