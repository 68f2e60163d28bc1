// Mounts what a `read` or an `execute` rule names, behind its mask.
#pragma once

#include <functional>

#include "runtime/sandbox/linux/prepared_mount.h"
#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

struct TreeSite {
  // Attaches a mount at a path of the job.
  std::function<Result<>(int mount, const std::string& path, bool is_folder)> place;
  int empty_folder;  // in the job's mount namespace
  Protections& protections;
  bool guards_sockets;  // the boundary itself keeps a job from those in a plain mount
};

Result<> mount_tree(const PreparedMount& tree, const TreeSite& site);

}  // namespace policyc::sandbox
