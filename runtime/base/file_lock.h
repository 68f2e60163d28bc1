// Locks between processes. They are POSIX record locks, which a child does not inherit and which
// name their holder. Closing any descriptor of the file releases one, as does the holder's death.
#pragma once

#include <sys/types.h>

#include <optional>

#include <string>
#include "runtime/base/file.h"
#include "runtime/base/result.h"

namespace policyc {

// The file must be open for writing.
Result<> lock_file(int descriptor);
// False if another process holds the lock.
bool try_lock_file(int descriptor);
// For a file whose lock shows that its maker lives. It is new, private, and open to read and
// append.
Result<Fd> create_locked_file(const std::string& path);
// Such a file, locked. Closed if its maker lives, or somebody else has claimed it.
Fd claim_unlocked_file(const std::string& path);
// Zero for a holder in another pid namespace.
std::optional<pid_t> lock_holder(int descriptor);

}  // namespace policyc
