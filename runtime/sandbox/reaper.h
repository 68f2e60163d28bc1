// What init does while a job runs behind `process`.
#pragma once

#include "runtime/sandbox/channel.h"
#include "runtime/sandbox/job_start.h"

namespace policyc::sandbox {

// Blocks SIGCHLD, and gives a descriptor that is readable while one is pending.
Result<Fd> watch_children();

// Reaps processes, tells the supervisor of the first one's end and of the last one's, and stops
// them when told to. `proc` is as for `obey_stop`.
Result<> reap(const Channel& channel, const Bundle& bundle, const WaitingJob& job, int children,
              int proc);

}  // namespace policyc::sandbox
