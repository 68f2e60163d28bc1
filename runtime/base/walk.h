// Lists what a job left behind, without following a link or opening anything but folders.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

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

enum class Folders : std::uint8_t { unlisted, listed };

// Depth first and by name. Fails unless it has seen everything.
Result<std::vector<FolderEntry>> walk_folder(int folder, Folders folders = Folders::unlisted);

}  // namespace policyc
