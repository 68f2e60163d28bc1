// The `session` block.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

// `policy` has its limits and its approval already.
std::optional<SessionBlock> assemble_session(Checker& checker, Draft& draft, const Policy& policy);

}  // namespace policyc::compiler
