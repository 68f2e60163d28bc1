// What init gives up before it starts the job, which inherits the result.
#pragma once

#include "runtime/format/contracts.h"
#include "runtime/sandbox/cgroup.h"

namespace policyc::sandbox {

// Empties every capability set, forbids new privileges, and confirms both.
Result<> drop_capabilities();
// The invoking user's keys must not come along to a job that may call keyctl.
Result<> leave_session_keyring();
// A job whose user namespace is the invoking user's draws on that user's quota of inotify instances
// and watches. This keeps it to a quarter of them, unless /proc/sys is read-only.
void share_file_watches();
// Process limits, with stand-ins for the controllers that `cgroup` lacks.
Result<> set_process_limits(const Limits& limits, const Cgroup& cgroup, bool has_proc);
// For the job's process alone. The limit also bounds the descriptors that all of a user's processes
// have in flight, so under it init could fail to send its own. False with errno set on failure.
bool limit_open_files(const Limits& limits);

}  // namespace policyc::sandbox
