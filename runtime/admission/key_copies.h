// A publisher's or an approver's private key may lie anywhere, and the host knows only its public
// half. So it can be found only by reading, and a job's start has time to read just a few files.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/home/private_files.h"

namespace policyc::admission {

// Looks at what the bundle and its verifiers mount outside the system's folders: each single file,
// and in a bounded part of each folder the files that have the name or the size of a key or secret.
// A file in a folder that holds a known one gets a `hide`. A single one is added to
// `refused_paths`.
void hide_key_copies(PrivateFiles& files, Bundle& bundle, std::vector<std::string>& refused_paths);

}  // namespace policyc::admission
