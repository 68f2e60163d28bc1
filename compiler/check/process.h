// The `process` block: `run` rules with their arguments, and frozen code.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

void add_run(const Site& site, const Statement& statement);

// Decides the block's settings, and which of the draft's `run` rules count.
ProcessBlock assemble_process(Checker& checker, Draft& draft, const Limits& limits);

}  // namespace policyc::compiler
