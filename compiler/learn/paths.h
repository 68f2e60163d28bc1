// From the paths that a job tried to the `filesystem` rules that it lacks.
#pragma once

#include "compiler/learn/addition.h"
#include "runtime/format/mount_table.h"

namespace policyc::compiler {

struct TriedPath {
  std::string path;
  std::string use;  // "examine", "read", "list", "write" or "execute"
};

// With an `image_root`, only that tree's files are proposed, and none of the host's.
void add_path_needs(const std::vector<TriedPath>& tried, const MountTable& mounts,
                    const std::string& image_root, Needs& needs);

}  // namespace policyc::compiler
