// From a draft to a Policy: settings are decided, and defaults filled in.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

// The result means nothing if an error was reported.
Policy assemble_policy(Checker& checker, Draft& draft, const Statement& definition);

}  // namespace policyc::compiler
