// The `allowed` and `denied` lines of a test.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

void add_question(const Site& site, const Statement& statement);

}  // namespace policyc::compiler
