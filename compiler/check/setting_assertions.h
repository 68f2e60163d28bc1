// Assertions that compare a setting with a value: `assert approval.valid <= 1h`.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

void assert_setting(const Site& site, const Statement& statement);

}  // namespace policyc::compiler
