// Lists what a job left behind, without following a link or opening anything but folders.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "runtime/support/result.h"
#include "runtime/support/units.h"

namespace policyc {

inline constexpr std::size_t output_depth_limit = 32;  // folders above a file
inline constexpr std::size_t output_path_limit = 2048;
inline constexpr std::size_t output_entry_limit = 1'000'000;

struct FolderEntry {
  std::string path;
  mode_t mode = 0;
  nlink_t links = 0;
  Size size;  // apparent, so a hole counts
};

// Everything but folders, depth first and by name. Fails unless it has seen all of it.
Result<std::vector<FolderEntry>> walk_folder(int folder);

}  // namespace policyc
