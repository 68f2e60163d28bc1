// The only network that a job has: its own namespace's loopback.
#pragma once

#include "runtime/sandbox/boundary.h"

namespace policyc::sandbox {

Result<> bring_up_loopback();
// A socket stays in the namespace where it was made, whoever holds it.
Result<Fd> open_listener(const Listener& listener);

}  // namespace policyc::sandbox
