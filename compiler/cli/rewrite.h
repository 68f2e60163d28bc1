// Replacing the text of a user's file.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc::compiler {

// Atomically. A symbolic link to it, its mode and, where that is possible, its owner stay.
Result<> rewrite_file(const std::string& path, std::string_view text);

}  // namespace policyc::compiler
