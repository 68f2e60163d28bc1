// Each task has a keeper: a process that starts the task's first, adopts its orphans, and lives
// until the last of them has ended. So a step's processes can be told from those of other steps,
// even if they have started a session of their own.
#pragma once

#include <sys/types.h>

#include <array>
#include <vector>

#include "runtime/stepper/link/stepper_link.h"

namespace policyc::stepper {

// On the keeper's socket, each packet is one int. It is sent a signal or this, and sends the first
// process's wait status.
inline constexpr int kill_all_order = 0;

// `streams` become the first process's descriptors 0 to 3. The last may be closed.
[[noreturn]] void keep_task(const TaskSpec& spec, std::array<Fd, 4> streams, const Fd& stepper);

// False under gVisor, which cannot do it.
bool adopt_orphans();
// Unlike the list of /proc, it also has those that have made themselves undumpable.
std::vector<pid_t> own_children();

}  // namespace policyc::stepper
