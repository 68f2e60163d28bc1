// Whether the rest of a policy lets its `session` block work, and means what it says beside it.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

Diagnostics check_session(const Policy& policy);

}  // namespace policyc::compiler
