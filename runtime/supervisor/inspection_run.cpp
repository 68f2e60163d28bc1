#include "runtime/supervisor/inspection_run.h"

#include "runtime/support/text.h"

namespace policyc {

Result<InspectionReport> run_inspector(const Helper& inspector, const InspectionTask& task,
                                       int folder, const SandboxPlan& job_plan, Receipt& receipt,
                                       StopRequests& stop_requests) {
  SideSandbox side(helper_plan(job_plan, inspector, folder), receipt);
  Sandbox* sandbox = TRY(side.prepare());
  TRY(write_all(TRY(sandbox->stage_standard_input()).get(), encode_inspection_task(task)));
  TRY(side.seal());

  LogSink report;
  LogSink complaints;
  const Observation seen = TRY(side.run(report, complaints, stop_requests));
  if (seen.termination.reason != EndReason::exited || seen.termination.exit_code != 0) {
    const std::string said = shortened(trim(complaints.collected()), 300);
    return fail("{}{}{}", seen.termination.detail, said.empty() ? "" : ": ", said);
  }
  return parse_inspection_report(report.collected());
}

}  // namespace policyc
