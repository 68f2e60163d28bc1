// Decides what each mounted tree must show in place of its source's files.
//
// A mount on one of the host's files lasts only until the host replaces that file, or a folder
// above it. So neither a `hide` nor a mount inside a tree rests on the host's files: each gets a
// cover in the tree's mask, which holds by name for as long as the job runs.
#pragma once

#include "runtime/sandbox/linux/prepared_mount.h"

namespace policyc::sandbox {

// Fails if a path that must be hidden is missing, or if a link or a file is in a mount's way.
Result<> add_masks(PreparedMounts& mounts);

}  // namespace policyc::sandbox
