#include "runtime/acceptance/inspection_run.h"

#include <fcntl.h>

#include "runtime/base/text.h"

namespace policyc::acceptance {

Result<std::unique_ptr<Inspection>> Inspection::prepare(const supervisor::Helper& inspector, int folder,
                                                        const sandbox::SandboxPlan& job_plan,
                                                        Receipt& receipt) {
  const Fd readable = TRY(open_at(folder, ".", O_RDONLY | O_DIRECTORY));
  std::unique_ptr<Inspection> inspection(
      new Inspection(supervisor::helper_plan(job_plan, inspector, readable.get()), receipt));
  inspection->sandbox_ = TRY(inspection->side_.prepare());
  return inspection;
}

Result<InspectionReport> Inspection::run(const InspectionTask& task, supervisor::StopRequests& stop_requests) {
  TRY(write_all(TRY(sandbox_->stage_standard_input()).get(), encode_inspection_task(task)));
  TRY(side_.seal());

  supervisor::LogSink report;
  supervisor::LogSink complaints;
  const supervisor::Observation seen = TRY(side_.run(report, complaints, stop_requests));
  if (seen.termination.reason != EndReason::exited || seen.termination.exit_code != 0) {
    const std::string said = shortened(trim(complaints.collected()), 300);
    return fail("{}{}{}", seen.termination.detail, said.empty() ? "" : ": ", said);
  }
  return parse_inspection_report(report.collected());
}

}  // namespace policyc::acceptance
