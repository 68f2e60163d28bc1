// Has the inspector judge /out, in a sandbox of its own made from its own policy.
#pragma once

#include "runtime/format/inspection.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc {

struct Inspector {
  std::string program;
  Bundle bundle;
};

// From libexec/policyc beside this program's folder.
Result<Inspector> find_inspector();

// What stands in the way of cleaning up the inspector's sandbox is an error too.
Result<InspectionReport> run_inspector(const Inspector& inspector, const InspectionTask& task,
                                       int folder, const SandboxPlan& job_plan,
                                       StopRequests& stop_requests);

// Of the sandboxes that follow a job's, one at a time: the inspector's and the verifiers'.
std::string side_sandbox_name(const std::string& job_sandbox_name);

}  // namespace policyc
