// Watches a job that has started, until none of its processes is left.
#pragma once

#include "runtime/supervisor/denials.h"
#include "runtime/supervisor/step.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc::supervisor {

Observation watch_job(sandbox::Sandbox& sandbox, const Bundle& bundle, const Step& step,
                      StopRequests& stop_requests, DenialLedger& denials, Instant started);

}  // namespace policyc::supervisor
