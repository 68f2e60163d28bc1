// Has the inspector judge /out, in a sandbox of its own made from its own policy.
#pragma once

#include "runtime/format/inspection.h"
#include "runtime/supervisor/side_sandbox.h"

namespace policyc {

// What stands in the way of cleaning up the inspector's sandbox is an error too.
Result<InspectionReport> run_inspector(const Helper& inspector, const InspectionTask& task,
                                       int folder, const SandboxPlan& job_plan, Receipt& receipt,
                                       StopRequests& stop_requests);

}  // namespace policyc
