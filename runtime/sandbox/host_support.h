// Why a host cannot give a sandbox, and what its operator can do.
#pragma once

#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

Result<> check_kernel_version();
// For an errno from making or first using the namespaces.
Failure namespaces_refused(int error);
Shortfall missing_landlock();

}  // namespace policyc::sandbox
