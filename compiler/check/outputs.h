// What the settings of one output demand of each other.
#pragma once

#include "compiler/check/checker.h"

namespace policyc::compiler {

void check_output(Checker& checker, const OutputBlock& output);

}  // namespace policyc::compiler
