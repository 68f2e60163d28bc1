// Opens and judges the host paths that a mount table names.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/sandbox/linux/prepared_mount.h"

namespace policyc::sandbox {

// Leaves out optional mounts that the host lacks, and turns a mount at "/" into one for each entry.
// Image mounts come from `image_root`, or from the host if that is empty.
Result<PreparedMounts> open_mount_sources(const Bundle& bundle,
                                          const std::vector<std::string>& private_paths,
                                          const std::string& image_root);

// Differs once anything has changed on which those mounts, their masks or their checks depend.
Result<std::string> version_of_mount_sources(const Bundle& bundle,
                                             const std::vector<std::string>& private_paths,
                                             const std::string& image_root);

}  // namespace policyc::sandbox
