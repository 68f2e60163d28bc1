// Guests that were saved just after booting, one for each size of machine.
//
// A guest is saved before it is told of any job, and nothing is ever saved back. So the one that
// makes a snapshot runs only the operator's kernel and our agent, and needs no sandbox.
#pragma once

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/microvm/qemu_command.h"

namespace policyc::sandbox {

// The snapshot's path. If there is none yet, it boots the guest and makes one.
Result<std::string> snapshot_for(const Machine& machine, const StoredGuest& guest,
                                 const std::string& agent);

}  // namespace policyc::sandbox
