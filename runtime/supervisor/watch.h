// A running step, from its start until none of its processes is left.
#pragma once

#include "runtime/supervisor/step.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc::supervisor {

// Fails only if the step did not start.
Result<Observation> start_and_watch(sandbox::Sandbox& sandbox, const Bundle& bundle,
                                    const Step& step, StopRequests& stop_requests);

}  // namespace policyc::supervisor
