// What init does while a job runs.
//
// At a `kill` rule the kernel kills only the calling process, and tells only its parent. So init
// traces every process of a job that has such a rule, to learn of it and end the others.
#pragma once

#include <sys/types.h>

#include "runtime/sandbox/guest/protocol.h"
#include "runtime/sandbox/guest/traced_threads.h"

namespace policyc::sandbox {

// False if this host lets nobody trace.
bool start_kill_trace(pid_t first);

// Tells the supervisor of the first process's end, and of a kill for a call.
class Reaper {
 public:
  Reaper(const GuestChannel& supervisor, const SyscallFilter& filter, const JobClock& clock,
         pid_t first, bool is_tracing)
      : supervisor_(supervisor),
        filter_(filter),
        clock_(clock),
        first_(first),
        is_tracing_(is_tracing) {}

  // For a child that `waitpid` found stopped or ended.
  Result<> take(pid_t thread, int status);

 private:
  Result<> stopped(pid_t thread, int status);
  Result<> ended(pid_t process, int status);
  [[nodiscard]] Result<> end_job(std::string_view call) const;

  const GuestChannel& supervisor_;
  const SyscallFilter& filter_;
  const JobClock& clock_;
  pid_t first_;
  bool is_tracing_;
  TracedThreads traced_;
};

}  // namespace policyc::sandbox
