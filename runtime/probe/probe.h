// Tries paths and calls, and has no effect on either.
#pragma once

#include "runtime/probe/link/probe_link.h"

namespace policyc::probe {

// Takes its task from standard input.
Result<> run_probe();

}  // namespace policyc::probe
