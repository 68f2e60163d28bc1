// Reads a symbolic link.
#pragma once

#include <string>

#include "runtime/support/result.h"

namespace policyc {

Result<std::string> link_target(int folder, const std::string& name);

}  // namespace policyc
