// Which paths of the host a job's mounts must not show.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/home/private_files.h"

namespace policyc::admission {

bool shows_host_files(const Bundle& bundle, const Mount& mount);

// The private files' own names, and each hard link to one in a folder that the bundle or its
// verifiers mount. Folders are searched only while such a file has more than one name. Fails if
// they are then too large to search.
Result<std::vector<std::string>> paths_to_keep_out(const std::string& home,
                                                   const PrivateFiles& files, const Bundle& bundle);

}  // namespace policyc::admission
