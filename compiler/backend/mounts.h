// Policy → mount table.
#pragma once

#include "compiler/model/policy.h"
#include "runtime/format/mount_table.h"

namespace policyc::compiler {

// Complete: it includes what every job has.
MountTable generate_mounts(const Policy& policy);
std::vector<AssertedPath> generate_asserted_paths(const Assertions& assertions);
}  // namespace policyc::compiler
