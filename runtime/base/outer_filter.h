// Living under somebody else's seccomp filter, such as a container's.
#pragma once

#include "runtime/base/result.h"

namespace policyc {

// An older container's filter answers the calls that it does not know with EPERM, but the C library
// falls back to older calls only on ENOSYS. Without that it can start no thread and no program.
// This turns those answers into ENOSYS, for this process and all that it starts, jobs included.
// Call it before any thread exists.
void adapt_to_outer_filter();

// Names a refused call that has no substitute.
Result<> check_needed_calls();

}  // namespace policyc
