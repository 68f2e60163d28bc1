#include "runtime/supervisor/inspection_run.h"

#include <unistd.h>

#include "runtime/format/envelope.h"
#include "runtime/supervisor/watch.h"
#include "runtime/support/path.h"
#include "runtime/support/text.h"

namespace policyc {

Result<Inspector> find_inspector() {
  const std::string folder = parent_path(TRY(program_folder())) + "/libexec/policyc";
  Inspector inspector{folder + "/policyc-inspector"};
  if (access(inspector.program.c_str(), X_OK) != 0) {
    return fail_errno("the inspector {} is unavailable", inspector.program);
  }
  const std::string payload = TRY(
      within("the inspector's policy", read_file(folder + "/inspector.json", envelope_size_limit)));
  inspector.bundle = TRY(within("the inspector's policy", parse_bundle(payload)));
  return inspector;
}

std::string side_sandbox_name(const std::string& job_sandbox_name) {
  return job_sandbox_name + "-check";
}

Result<InspectionReport> run_inspector(const Inspector& inspector, const InspectionTask& task,
                                       int folder, const SandboxPlan& job_plan,
                                       StopRequests& stop_requests) {
  const SandboxPlan plan{.bundle = inspector.bundle,
                         .cgroups = job_plan.cgroups,
                         .name = side_sandbox_name(job_plan.name),
                         .command = {"policyc-inspector"},
                         .program = inspector.program,
                         .from_host = true,
                         .readable_folder = folder,
                         .private_paths = job_plan.private_paths,
                         .allow_degraded = job_plan.allow_degraded};
  const auto sandbox = TRY(prepare_sandbox(plan));
  TRY(write_all(TRY(sandbox->stage_standard_input()).get(), encode_inspection_task(task)));
  SealedSandbox sealed = TRY(sandbox->seal());

  LogSink report;
  LogSink complaints;
  const Observation seen =
      TRY(start_and_watch({plan.bundle, *sandbox, sealed, report, complaints, stop_requests}));
  TRY(sandbox->destroy());
  if (seen.termination.reason != EndReason::exited || seen.termination.exit_code != 0) {
    const std::string said = shortened(trim(complaints.collected()), 300);
    return fail("{}{}{}", seen.termination.detail, said.empty() ? "" : ": ", said);
  }
  return parse_inspection_report(report.collected());
}

}  // namespace policyc
