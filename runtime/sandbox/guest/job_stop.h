// Process 1's part in following and ending a job, behind every boundary.
#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>

#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

// Blocks SIGCHLD, and gives a descriptor that is readable while one is pending.
Result<Fd> watch_children();

// A child that `waitpid` found stopped or ended.
using ChildHandler = std::function<Result<>(pid_t thread, int status)>;

// Hands over each child's events, and obeys the host's orders. True once no
// process is left, and false once `clock` has run out. `proc` is the sandbox's /proc, or negative.
Result<bool> follow_job(const GuestChannel& host, int children, int proc, JobClock& clock,
                        const ChildHandler& handle);

// These read a process's folder in /proc, parts of which the job writes.
std::string command_of(int process);
bool is_zombie(int process);
// Adds each path in /out that it has open or mapped for writing.
Result<> add_written(int process, std::set<std::string>& paths);

}  // namespace policyc::sandbox
