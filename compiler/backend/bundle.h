// Policy → Bundle. Nothing here looks at the clock or the file system, so builds are reproducible.
#pragma once

#include "compiler/model/policy.h"
#include "runtime/format/bundle.h"

namespace policyc::compiler {

// For a policy that the analysis has passed. Fails only if a filter is too long for the kernel.
Result<Bundle> generate_bundle(const Policy& policy);

}  // namespace policyc::compiler
