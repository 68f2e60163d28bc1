// Start at `run_job`, at the end of this file.
#include "runtime/runner/job.h"

#include <utility>

#include "runtime/acceptance/quarantine.h"
#include "runtime/evidence/health.h"
#include "runtime/runner/explain.h"
#include "runtime/runner/phases.h"
#include "runtime/runner/recovery.h"
#include "runtime/runner/waiting_note.h"
#include "runtime/sandbox/boundaries/boundaries.h"
#include "runtime/supervisor/network/job_network.h"

namespace policyc::runner {
namespace {

// What is still asked of a job whose signatures and dates are in order.
Result<admission::JobImages> open_images_if_runnable(const RunOptions& options,
                                                     const Admitted& admitted) {
  const admission::AdmittedJob& job = *admitted.job;
  TRY(evidence::check_log_quota(options.home, admitted.settings.evidence_bytes));
  if (options.takes_steps != job.request.opens_session)
    return fail("a request that opens a session needs --steps, and no other takes it");
  if (options.paths_file && !admitted.identity.self_approved)
    return fail("--paths-tried is only for a self-approved job");
  auto images = TRY(admission::JobImages::open(options.home, job.request, job.bundle));
  if (options.paths_file && !sandbox::boundary_of(job.bundle.boundary).abilities().observes_paths)
    return fail("the paths that a job tries can be observed only under `boundary = process`");
  return images;
}

acceptance::Judgement accept(const Attempt& attempt, const Admitted& admitted,
                             const Supervised& run) {
  if (!run.sandboxes) return {};
  Sandboxes& sandboxes = *run.sandboxes;
  return acceptance::judge_job({.admitted = *admitted.job,
                                .images = admitted.images,
                                .observed = run.observed,
                                .is_cleaned_up = run.cleanup.outcome.has_value(),
                                .sandbox = sandboxes.job->sandbox(),
                                .inputs = sandboxes.approved_inputs,
                                .redactor = run.redactor,
                                .export_place = attempt.destinations.export_place(),
                                .layer_destination = {attempt.options.home,
                                                      {admitted.settings.layer_bytes},
                                                      admitted.identity.layers}},
                               sandboxes.inspector, sandboxes.supervisor);
}

// Closes the last helper, quarantines what must not be used, and lets go of the job's files.
Cleanup clean_up(Attempt& attempt, const Admitted& admitted, const Supervised& run,
                 std::unique_ptr<Sandboxes> sandboxes, const acceptance::Judgement& judged) {
  Cleanup cleanup = run.cleanup;
  if (!sandboxes) return cleanup;
  sandboxes->inspector.close();
  if (cleanup.outcome) cleanup.outcome = sandboxes->supervisor.cleanup();
  if (judged.export_failure) {
    attempt.failures.push_back(judged.export_failure->text());
    if (auto removed = attempt.destinations.remove_draft(); !removed) cleanup.outcome = removed;
  }

  const auto place = acceptance::quarantine_job(
      attempt.options.home,
      {.receipt =
           masked(receipt_of(run.receipt_at_start, run.observed, judged, cleanup), run.redactor),
       .mounts = admitted.job->bundle.mounts,
       .sandbox = sandboxes->job->sandbox(),
       .redactor = run.redactor,
       .preserve = attempt.stop_requests.wants_scratch_preserved()});
  if (place) cleanup.quarantine = *place;
  if (!place) attempt.warnings.push_back(place.error().text());
  return cleanup;
}

}  // namespace

Admitted admit(Attempt& attempt) {
  const RunOptions& options = attempt.options;
  auto settings = read_host_settings(options.home);
  if (!settings) return {.job = Failure(settings.error())};
  attempt.warnings = reconcile_abandoned(options.home, *settings).lines;

  auto [identity, job] = admission::admit(options.home, *settings, options.submission);
  Admitted admitted{std::move(*settings), std::move(identity), std::move(job)};
  if (!admitted.job) return admitted;
  if (auto images = open_images_if_runnable(options, admitted)) {
    admitted.images = std::move(*images);
    admitted.job->bundle = supervisor::with_network_variables(std::move(admitted.job->bundle));
  } else {
    admitted.job = Failure(images.error());
  }
  return admitted;
}

RunOutcome run_admitted(Attempt& attempt, const Admitted& admitted,
                        std::unique_ptr<Sandboxes> prepared) {
  Supervised run = supervise(attempt, admitted, std::move(prepared));
  acceptance::Judgement judged = accept(attempt, admitted, run);
  std::vector<Cause> causes = explain(attempt, admitted, run, judged);
  Cleanup cleanup = clean_up(attempt, admitted, run, std::move(run.sandboxes), judged);
  return record(attempt, admitted.settings, run, std::move(judged), std::move(causes),
                std::move(cleanup));
}

RunOutcome run_job(const RunOptions& options) {
  Attempt attempt{options};
  remove_abandoned_sandboxes(options.home);
  const Admitted admitted = admit(attempt);
  return run_admitted(attempt, admitted, nullptr);
}

}  // namespace policyc::runner
