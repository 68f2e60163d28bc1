// Process 1 of the namespaces that hold runsc. It passes messages between the supervisor and the
// launcher inside gVisor, and does what must not rest on gVisor: it opens the entry program, reads
// the clock, and ends a job whose supervisor is suspended. A job's end is only ever what the inner
// launcher reports, never runsc's own status.
#pragma once

#include "runtime/sandbox/guest/protocol.h"

namespace policyc::sandbox {

Result<> relay(const GuestChannel& supervisor);

}  // namespace policyc::sandbox
