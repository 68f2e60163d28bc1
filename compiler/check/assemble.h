// From a loaded file to its Policy: profiles are expanded, settings decided, and defaults filled
// in.
#pragma once

#include "compiler/check/checker.h"

namespace policyc::compiler {

// Empty for a library. The result means nothing if an error was reported.
std::optional<Policy> check_whole_file(Checker& checker, Module& module);

}  // namespace policyc::compiler
