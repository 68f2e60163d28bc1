// Policy → mount table.
#pragma once

#include <string>

#include "compiler/model/policy.h"
#include "runtime/format/mount_table.h"

namespace policyc {

// Complete: it includes what every job has.
MountTable generate_mounts(const Policy& policy);
// One aligned line for each mount.
std::string describe_mounts(const MountTable& mounts);

}  // namespace policyc
