// What a kernel other than the host's must be told of a job's finished tree.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/sandbox/guest/launcher_terms.h"

namespace policyc::sandbox {

// Pairs: that kernel's own /proc, /dev/pts or device, and its path in the job.
Result<std::vector<std::string>> own_kernel_mounts(const Bundle& bundle, int tree);
// That kernel judges `ro` and `noexec` by its own table, so that is read off the tree. `paths` are
// those on which something is mounted. Parents come first.
Result<std::vector<RestrictedPlace>> restricted_places(int tree, std::vector<std::string> paths);

}  // namespace policyc::sandbox
