// Process 1 of the namespaces that hold gVisor or a virtual machine. It passes messages between the
// supervisor and the launcher inside, and does what must not rest on that kernel: it opens the
// entry program, reads the clock, and ends a job whose supervisor is suspended. A job's end is only
// ever what the inner launcher reports, never the status of runsc or QEMU.
#pragma once

#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

// `kernel` is its name in errors.
Result<> relay(const GuestChannel& supervisor, std::string_view kernel);

}  // namespace policyc::sandbox
