// Has the inspector judge /out, in a sandbox of its own made from its own policy.
#pragma once

#include "runtime/format/inspection.h"
#include "runtime/supervisor/side_sandbox.h"

namespace policyc::acceptance {

class Inspection {
 public:
  // Begins to make the sandbox, which can overlap with the job. Nothing is read before `run`.
  static Result<std::unique_ptr<Inspection>> prepare(const supervisor::Helper& inspector, int folder,
                                                     const sandbox::SandboxPlan& job_plan, Receipt& receipt);
  // Once. What stands in the way of cleaning up the sandbox is an error too.
  Result<InspectionReport> run(const InspectionTask& task, supervisor::StopRequests& stop_requests);

 private:
  Inspection(sandbox::SandboxPlan plan, Receipt& receipt) : side_(std::move(plan), receipt) {}

  supervisor::SideSandbox side_;
  sandbox::Sandbox* sandbox_ = nullptr;
};

}  // namespace policyc::acceptance
