// The trusted first part of a sandbox's life. A copy of `policyrun` in new namespaces builds the
// job's world, and then executes the boundary's process 1 in its own place. The exec drops the
// copy's memory and environment before any code of the job exists, so process 1 holds no secret.
//
// A boundary calls these in order:
//
//   enter_namespaces → build_tree → enter_root → give_up_rights → become_first_process
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/guest/protocol.h"
#include "runtime/sandbox/linux/cgroup.h"
#include "runtime/sandbox/linux/identity.h"
#include "runtime/sandbox/linux/job_cores.h"
#include "runtime/sandbox/linux/job_root.h"

namespace policyc::sandbox {

// Between the supervisor and the set-up, in the order of their use.
enum class SetUpSignal : std::uint8_t {
  failed,
  mapped,         // to the set-up: its ids are mapped; with the program for process 1
  layer_view,     // to it: one for each mount that `needs_layer_view`
  guest_channel,  // to it: the channel for process 1
  root,           // from it, as are all the rest: the folder to stage files in
  standard_input,
  standard_output,
  standard_error,
  writable,  // the folder of mount number `value`
  staged,    // what is staged for mount number `value`, read-only
  proc,
  enforced,  // a control's name
  degraded,  // a Shortfall's fields, with a NUL between them
  listener,
  sealed,
};

using SetUpChannel = Channel<SetUpSignal>;

bool needs_layer_view(const Mount& mount, const SandboxSpec& spec, const HostIdentity& identity);

struct JobTree {
  Fd root;                               // read-only, and stacked on the host's root
  std::vector<std::string> mount_paths;  // where something is mounted in it
  Fd proc;                               // if it has one
};

class SetUp {
 public:
  SetUp(const SandboxSpec& spec, const HostTerms& terms, const HostIdentity& identity,
        const Cgroup& cgroup)
      : spec_(spec),
        terms_(terms),
        identity_(identity),
        cgroup_(cgroup),
        protections_{terms.allow_degraded} {}

  // Call in a fresh child with new user, mount and pid namespaces. `steps` return only if they
  // fail, and then the supervisor is told why.
  [[noreturn]] void run(int socket, const std::function<Result<>()>& steps);

  // Afterwards this process is the job's user, in the job's cgroup and network. It moves to
  // `cores` when it limits itself.
  Result<> enter_namespaces(const Cores& cores);
  [[nodiscard]] Protections& protections() { return protections_; }
  // Afterwards descriptors 0 to 2 are the job's.
  Result<JobTree> build_tree(const Landlock& landlock, Kernel kernel);
  // Resource limits, with stand-ins for the controllers that the cgroup lacks.
  [[nodiscard]] Result<> limit_self(bool can_sample_memory) const;
  // Whatever the job must not inherit: capabilities, keys and resource limits.
  [[nodiscard]] Result<> give_up_rights(const JobTree& tree) const;
  // `kept` become the boundary's descriptors, and a negative one is left closed.
  Result<> become_first_process(const std::vector<std::string>& arguments,
                                const std::array<int, boundary_descriptor_count>& kept);

 private:
  Result<> open_layers();
  [[nodiscard]] Result<> connect_stream(SetUpSignal signal, int descriptor) const;
  [[nodiscard]] Result<> report(const JobRoot& root) const;

  const SandboxSpec& spec_;
  const HostTerms& terms_;
  const HostIdentity& identity_;
  const Cgroup& cgroup_;
  Protections protections_;
  SetUpChannel supervisor_;
  Cores cores_;
  PreparedMounts mounts_;
  Fd first_program_;
};

// Makes `root` this mount namespace's root, and leaves the host's behind.
Result<> enter_root(int root);
// The invoking user's keys must not come along to a job that may call keyctl.
Result<> leave_session_keyring();

}  // namespace policyc::sandbox
