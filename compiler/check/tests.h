// The `test` blocks of one file. The files that they name are not read here.
#pragma once

#include "compiler/check/checker.h"

namespace policyc::compiler {

// A test means nothing if an error was reported in it.
std::vector<PolicyTest> check_tests(Checker& checker, Module& module);

}  // namespace policyc::compiler
