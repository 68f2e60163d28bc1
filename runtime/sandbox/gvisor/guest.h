// Init's side of `boundary = gvisor`: it runs runsc in place of the job, and speaks to the launcher
// inside. A job's end is only ever what the launcher reports, never runsc's own status.
#pragma once

#include "runtime/sandbox/channel.h"
#include "runtime/sandbox/gvisor/runsc_root.h"

namespace policyc::sandbox {

class Guest {
 public:
  Guest(const SandboxPlan& plan, const GvisorHost& host, RunscSources sources)
      : plan_(plan), host_(host), sources_(std::move(sources)) {}

  Result<Fd> make_root(int tree, std::vector<std::string> mounts) const {
    return make_runsc_root(plan_, sources_, tree, std::move(mounts));
  }
  // From that root, with descriptors 0 to 2 the job's. It leaves this process in the job's tree.
  Result<> boot(const Cgroup& cgroup);
  // Returns once nothing is left to do but load the filter and execute the program.
  Result<> wait_until_ready() const;
  // Returns the socket on which denied calls arrive.
  Result<Fd> start();
  // Passes messages between the supervisor and the launcher, until no process is left.
  Result<> attend(const Channel& supervisor) const;

 private:
  Result<> expect(Signal signal) const;

  const SandboxPlan& plan_;
  const GvisorHost& host_;
  RunscSources sources_;
  Channel launcher_;
  Fd runsc_;
  Fd log_;
  Fd denied_calls_;
};

}  // namespace policyc::sandbox
