// Runs a `verify` block's program on a job's inputs and outputs, in a fresh sandbox.
#pragma once

#include <map>
#include <string>

#include "runtime/admission/admission.h"
#include "runtime/admission/job_images.h"
#include "runtime/sandbox/boundary.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc::acceptance {

// The staged copies, by name. Neither the job nor a change on the host can touch them.
using ApprovedInputs = std::map<std::string, Fd>;
Result<ApprovedInputs> keep_approved_inputs(const admission::AdmittedJob& job, sandbox::Sandbox& sandbox);

struct VerifiedJob {
  const Request& request;
  const sandbox::SandboxPlan& plan;
  const ApprovedInputs& inputs;
  int output_folder;
  const admission::JobImages& images;
};

// Anything that keeps the verifier from running fails it. What it did without is added to the
// receipt's `degraded`.
PostconditionResult run_verifier(const Verifier& verifier, const VerifiedJob& job, Receipt& receipt,
                                 supervisor::StopRequests& stop_requests);

}  // namespace policyc::acceptance
