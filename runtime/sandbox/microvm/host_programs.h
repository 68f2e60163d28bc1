// Starts QEMU and the bridge from a sandbox's set-up, each under a policy of ours.
#pragma once

#include "runtime/sandbox/linux/set_up.h"
#include "runtime/sandbox/microvm/link/guest_setup.h"
#include "runtime/sandbox/microvm/qemu_command.h"

namespace policyc::sandbox {

// Call it before the job's tree is built. QEMU gets namespaces and a root of its own, so it never
// sees that tree or the job's loopback.
Result<> start_qemu(const Machine& machine, Bundle policy, const SetUp& steps, int link,
                    int snapshot, int log);

struct BridgeStart {
  int program;
  int launcher;
  int link;
  int log;
};

// Call it once this process has only the job's rights. Returns a pidfd.
Result<Fd> start_bridge(const Bundle& policy, const GuestSetup& setup, const BridgeStart& given);

}  // namespace policyc::sandbox
