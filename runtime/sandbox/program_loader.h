#pragma once

#include <string>

#include "runtime/support/result.h"

namespace policyc {

// The kernel says "no such file" when it is the program's loader or interpreter that is missing.
// This names the real cause. `program` is the open file.
Failure explain_failed_exec(const std::string& path, int program, int error);

}  // namespace policyc
