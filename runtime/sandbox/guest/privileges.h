// What is given up on the way to a job's first instruction, behind every boundary.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "runtime/format/contracts.h"

namespace policyc::sandbox {

inline constexpr uid_t job_id_inside = 1000;  // its user and its group

// Just after unsharing a user namespace: this process's user and group get another number.
Result<> rename_self(uid_t outside, uid_t inside);
// Empties every capability set, forbids new privileges, and confirms both.
Result<> drop_capabilities();
// The first thing that a process 1 does. An exec lets the job's user trace a process, and leaves
// its descriptors open for the job.
Result<> protect_first_process();

// A hard limit that is already lower stays.
Result<> lower_limit(int resource, std::uint64_t most);
// The policy's limits that are resource limits of the job's processes alone, by their names. A
// limit of zero comes from a bundle that was built before the limit existed, and is left out.
std::vector<std::string> job_limit_names(const Limits& limits);
Result<> check_job_limits(const Limits& limits);
// False with errno set on failure.
bool set_job_limits(const Limits& limits);

}  // namespace policyc::sandbox
