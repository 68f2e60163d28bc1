// What sets a bundle apart from one that only uses a standard profile.
#pragma once

#include "compiler/describe/fields.h"
#include "runtime/format/bundle.h"

namespace policyc::compiler {

// Is it one that every job has, or one whose path the standard library itself chose?
bool is_standard_mount(const Mount& mount);

// A line for each way out of the sandbox, and for each thing in it that is not the system's.
Lines unusual_grants(const Bundle& bundle);

}  // namespace policyc::compiler
