// Which paths of the host a job's mounts must not show.
//
// Refusing a private file's own path is not enough. Say that a policy mounts /srv/data:
//
//   /srv/data/a  is a hard link to the home's host.key. The key then has two names, so the mounted
//                folders are searched for the other one, and the mount is refused.
//   /srv/data/b  is a copy of an approver's private key. The host knows only the public half, so
//                only reading can find it, and a job's start has time to read just a few files.
//                If it is among them, it is hidden from the job.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/home/home.h"
#include "runtime/home/private_files.h"

namespace policyc::admission {

// The private files' own names, and each hard link to one in a folder that the bundle or its
// verifiers mount. Folders are searched only while such a file has more than one name. Fails if
// they are then too large to search.
Result<std::vector<std::string>> paths_to_keep_out(const Home& home, const PrivateFiles& files,
                                                   const Bundle& bundle);

// Looks at what the bundle and its verifiers mount outside the system's folders: each single file,
// and in a bounded part of each folder the files that have the name or the size of a key or secret.
// A file in a folder that holds a known one gets a `hide`. A single one is added to
// `refused_paths`.
void hide_key_copies(PrivateFiles& files, Bundle& bundle, std::vector<std::string>& refused_paths);

}  // namespace policyc::admission
