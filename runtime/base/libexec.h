// The helpers' files, in libexec/policyc beside the folder that holds the running program.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc {

Result<std::string> libexec_path(std::string_view file);
// The path of policyc-NAME. Fails unless it can be executed.
Result<std::string> find_helper_program(std::string_view name);

}  // namespace policyc
