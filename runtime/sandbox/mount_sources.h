// Opens and judges the host paths that a mount table names.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/mount_table.h"
#include "runtime/support/file.h"

namespace policyc {

struct PreparedMount {
  Mount mount;
  std::size_t index = 0;  // in the bundle's table
  Fd source{};            // O_PATH; open for image, host and device mounts
  bool is_folder = true;
  // Holds only what the administrator installed or an image brought, so no socket or FIFO.
  bool is_system_tree = false;
  bool is_covered = false;  // the table hides exactly this path
};

// Leaves out optional mounts that the host lacks, and turns a mount at "/" into one for each entry.
// Image mounts come from `image_root`, or from the host if that is empty.
Result<std::vector<PreparedMount>> open_mount_sources(const MountTable& table,
                                                      const std::vector<std::string>& private_paths,
                                                      const std::string& image_root);

bool is_hidden(const MountTable& table, const std::string& path);

// "cannot mount /usr (std.base:7)"
std::string cannot_mount(const Mount& mount);

}  // namespace policyc
