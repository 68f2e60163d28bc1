// The forms and types of `assert`. compiler/analysis decides whether each holds.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

void add_assertion(const Site& site, const Statement& statement);

}  // namespace policyc::compiler
