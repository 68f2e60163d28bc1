// Opens and judges the host paths that a mount table names.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/sandbox/prepared_mount.h"

namespace policyc::sandbox {

// Is it in a folder that holds only what the administrator installed, such as /usr?
bool is_in_system_tree(std::string_view path);

// Leaves out optional mounts that the host lacks, and turns a mount at "/" into one for each entry.
// Image mounts come from `image_root`, or from the host if that is empty.
Result<PreparedMounts> open_mount_sources(const Bundle& bundle,
                                          const std::vector<std::string>& private_paths,
                                          const std::string& image_root);

}  // namespace policyc::sandbox
