// Why a host cannot give a sandbox, and what its operator can do.
#pragma once

#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

inline constexpr const char* install_helpers =
    "install libexec/policyc beside the folder that holds policyrun, from the same build and "
    "executable by everyone";

Result<> check_kernel_version();
// For an errno from making or first using the namespaces.
Failure namespaces_refused(int error);
Shortfall missing_landlock();

}  // namespace policyc::sandbox
