// Mounts a stored layer: as it is, or beneath a private overlay.
#pragma once

#include "runtime/base/file.h"
#include "runtime/sandbox/linux/identity.h"
#include "runtime/sandbox/linux/prepared_mount.h"

namespace policyc::sandbox {

// An overlay cannot copy up a file whose owner the job's namespace does not know. So for a job with
// a borrowed id, the supervisor makes this view of the layer, in which the job owns every file.
Result<Fd> view_layer_as(const HostIdentity& identity, const std::string& root);

// `changes` is an empty tmpfs that is attached nowhere. `empty_folder` is in the job's mount
// namespace.
Result<Fd> overlay_layer(const PreparedMount& layer, int changes, int empty_folder);

}  // namespace policyc::sandbox
