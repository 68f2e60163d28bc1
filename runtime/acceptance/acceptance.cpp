#include "runtime/acceptance/acceptance.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/acceptance/changes.h"
#include "runtime/acceptance/leaks.h"
#include "runtime/base/text.h"
#include "runtime/layers/claims.h"

namespace policyc::acceptance {
namespace {

Verdict verdict_of(bool passed) { return passed ? Verdict::pass : Verdict::fail; }

bool expects_exit(const Bundle& bundle) {
  return std::ranges::any_of(bundle.postconditions, [](const Postcondition& condition) {
    return mentions(condition.test, Operation::exit);
  });
}

bool all_contracts(const Bundle& bundle, const InspectedFile& file,
                   bool (*test)(const OutputContract&)) {
  return std::ranges::all_of(file.outputs, [&](const std::string& name) {
    const auto output = std::ranges::find(bundle.outputs, name, &OutputContract::name);
    return output != bundle.outputs.end() && test(*output);
  });
}

bool is_exported_always(const OutputContract& output) { return output.when == ExportWhen::always; }

Judgement with_leaks(Judgement judged, const std::vector<Leak>& leaks) {
  if (!leaks.empty()) judged.verdicts.compliance = Verdict::fail;
  std::ranges::copy(leaks, std::back_inserter(judged.leaks));
  return judged;
}

// The verdicts on execution and compliance, which need no look at /out.
Judgement judge_conduct(const Bundle& bundle, const Observed& observed) {
  const supervisor::Observation& job = observed.job;
  const Termination& end = job.termination;
  const bool ended_well =
      end.reason == EndReason::exited && (end.exit_code == 0 || expects_exit(bundle));
  const bool was_killed = end.reason == EndReason::syscall ||
                          std::ranges::count(job.denials, "kill", &Denial::action) > 0;
  const bool kept_limits = job.limit_events.empty() && observed.network.limit_events.empty();
  return with_leaks({.verdicts = {.execution = verdict_of(ended_well),
                                  .compliance = verdict_of(!was_killed && kept_limits)}},
                    observed.printed_leaks);
}

InspectionTask inspection_task(const EndedJob& job, const Verdicts& verdicts) {
  const Bundle& bundle = job.admitted.bundle;
  const supervisor::Observation& seen = job.observed.job;
  const supervisor::NetworkAccount& network = job.observed.network;
  JobFacts facts{seen.termination.exit_code.value_or(0),
                 seen.unlisted_denials + network.unlisted_denials, network.network_requests};
  for (const Denial& denial : seen.denials) facts.denials += denial.count;
  for (const Denial& denial : network.denials) facts.denials += denial.count;
  return {.outputs = bundle.outputs,
          .undeclared_outputs = bundle.undeclared_outputs,
          .postconditions = bundle.postconditions,
          .facts = facts,
          .job_failed = verdicts.execution != Verdict::pass,
          .prints = fingerprints_of(job.redactor),
          .layers = bundle.layer_outputs};
}

void distrust_denial_counts(std::vector<PostconditionResult>& results, const Bundle& bundle) {
  for (std::size_t index = 0; index < std::min(results.size(), bundle.postconditions.size());
       ++index) {
    if (!mentions(bundle.postconditions[index].test, Operation::denials)) continue;
    results[index].holds = false;
    results[index].detail =
        "`denials` is unknown, since the job loaded a seccomp filter of its own";
  }
}

// A failed inspection is a report with one finding and no files.
InspectionReport inspect(const EndedJob& job, const Verdicts& verdicts, Inspector& inspector,
                         int out, const std::vector<WrittenPatch>& patches) {
  auto report = inspector.inspect(inspection_task(job, verdicts), out);
  if (!report) return {.findings = {"the inspector failed: " + report.error().text()}};
  if (job.observed.job.job_has_own_filter)
    distrust_denial_counts(report->postconditions, job.admitted.bundle);
  std::set<std::string> own_files;
  for (const WrittenPatch& patch : patches) own_files.insert(patch.path);
  return with_patch_findings(
      without_torn_files(std::move(*report), job.observed.job.interruption, out, own_files),
      patches);
}

// Adds the verdicts on outputs and postconditions.
Judgement with_report(Judgement judged, const Bundle& bundle, InspectionReport report) {
  Verdicts& verdicts = judged.verdicts;
  verdicts.outputs =
      verdict_of(report.findings.empty() && std::ranges::count(report.files, FileStatus::rejected,
                                                               &InspectedFile::status) == 0);
  if (verdicts.execution == Verdict::pass && verdicts.outputs == Verdict::pass) {
    verdicts.postconditions =
        verdict_of(report.postconditions.size() == bundle.postconditions.size() &&
                   std::ranges::all_of(report.postconditions, &PostconditionResult::holds));
  }
  for (InspectedFile& file : report.files) {
    file.executable =
        file.executable && all_contracts(bundle, file, [](const OutputContract& output) {
          return std::ranges::count(output.permits, Permit::executables) > 0;
        });
    judged.outputs.push_back({std::move(file)});
  }
  judged.output_findings = std::move(report.findings);
  judged.postconditions = std::move(report.postconditions);
  return with_leaks(std::move(judged), report.leaks);
}

// They run one after another, for as long as the postconditions hold.
Judgement with_verifiers(Judgement judged, const EndedJob& job, int out,
                         supervisor::Supervisor& supervisor) {
  const VerifiedJob verified{job.admitted.request, job.images,     job.inputs,
                             job.observed.fetched, judged.outputs, out};
  for (const Verifier& verifier : job.admitted.bundle.verifiers) {
    if (judged.verdicts.postconditions != Verdict::pass) break;
    judged.postconditions.push_back(run_verifier(verifier, verified, supervisor));
    judged.verdicts.postconditions = verdict_of(judged.postconditions.back().holds);
  }
  return judged;
}

std::string_view cause_of_rejection(const Judgement& judged) {
  if (!judged.leaks.empty()) return "leaked a secret";
  if (judged.verdicts.compliance == Verdict::fail) return "reached a limit";
  return judged.verdicts.outputs == Verdict::fail ? "its outputs were rejected"
                                                  : "a postcondition does not hold";
}

Judgement decided(Judgement judged) {
  const Verdicts& verdicts = judged.verdicts;
  judged.accepted =
      verdicts.postconditions == Verdict::pass && verdicts.compliance == Verdict::pass;
  if (!judged.accepted && verdicts.execution == Verdict::pass)
    judged.objections.emplace_back(cause_of_rejection(judged));
  return judged;
}

Judgement rejected_uninspected(Judgement judged, std::string finding) {
  judged.verdicts.outputs = Verdict::fail;
  judged.output_findings = {std::move(finding)};
  return decided(std::move(judged));
}

// Those of an accepted job, or else the `when = always` ones that passed.
bool is_exportable(const Judgement& judged, const Bundle& bundle, const InspectedFile& file) {
  if (file.status != FileStatus::passed || file.outputs.empty() || !judged.leaks.empty())
    return false;
  return judged.accepted || all_contracts(bundle, file, is_exported_always);
}

Judgement with_layers_stored(Judgement judged, const EndedJob& job,
                             const Result<std::vector<LeftLayer>>& layers) {
  if (!judged.accepted || !layers) return judged;
  auto stored = keep_layers(*layers, tenant_of(job.admitted.request.origin), job.layer_destination);
  if (stored) {
    judged.stored = std::move(*stored);
    return judged;
  }
  judged.output_findings.push_back(printable(job.redactor.masked(stored.error().text())));
  judged.objections.emplace_back("its layers could not be stored");
  return withheld(std::move(judged));
}

Judgement with_draft(Judgement judged, const EndedJob& job, int out) {
  for (OutputRecord& output : judged.outputs) {
    if (!is_exportable(judged, job.admitted.bundle, output.file)) continue;
    const auto copied = add_to_draft(job.export_place, out, output.file);
    if (!copied) {
      judged.output_findings.push_back("the outputs could not be exported: " +
                                       copied.error().message);
      judged.export_failure = copied.error();
      return withheld(std::move(judged));
    }
    output.digest = *copied;
    judged.exported_to = job.export_place.folder;
  }
  return judged;
}

}  // namespace

Judgement judge_job(const EndedJob& job, Inspector& inspector, supervisor::Supervisor& supervisor) {
  const Bundle& bundle = job.admitted.bundle;
  Judgement judged = judge_conduct(bundle, job.observed);
  const Result<Fd> out = job.sandbox.snapshot("/out");
  if (!out) return rejected_uninspected(std::move(judged), out.error().text());

  // The inspector runs only if /out is free of secrets: its findings would quote parts of one.
  const auto leaks = find_leaks(job.redactor, out->get());
  if (!leaks) return rejected_uninspected(std::move(judged), leaks.error().message);
  if (!leaks->empty())
    return rejected_uninspected(with_leaks(std::move(judged), *leaks), "/out holds a secret");
  // A process that may still be alive could change a file after its inspection.
  if (!job.is_cleaned_up || job.observed.lost_broker) return judged;
  if (judged.verdicts.execution != Verdict::pass &&
      std::ranges::none_of(bundle.outputs, is_exported_always))
    return judged;

  const auto written = write_patches(
      {bundle, job.sandbox, job.inputs, job.observed.job.interruption, job.redactor}, supervisor);
  if (!written) return rejected_uninspected(std::move(judged), written.error().text());
  if (!written->leaks.empty()) {
    return rejected_uninspected(with_leaks(std::move(judged), written->leaks),
                                "its changes hold a secret");
  }

  const auto layers = judged.verdicts.execution == Verdict::pass
                          ? find_layers(bundle, out->get(), job.observed.job.interruption)
                          : std::vector<LeftLayer>();
  InspectionReport report = inspect(job, judged.verdicts, inspector, out->get(), written->patches);
  if (!layers) {
    report.findings.insert(report.findings.begin(), printable(layers.error().text()));
    report.postconditions.clear();
  }
  judged = with_report(std::move(judged), bundle, std::move(report));
  judged = with_verifiers(std::move(judged), job, out->get(), supervisor);
  judged.degraded = supervisor.degraded();
  return with_draft(with_layers_stored(decided(std::move(judged)), job, layers), job, out->get());
}

Judgement withheld(Judgement judged) {
  for (OutputRecord& output : judged.outputs) output.digest.reset();
  judged.exported_to.reset();
  judged.stored = {};
  judged.accepted = false;
  return judged;
}

}  // namespace policyc::acceptance
