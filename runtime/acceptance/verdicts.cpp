#include "runtime/acceptance/verdicts.h"

#include <algorithm>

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

std::string_view cause_of_rejection(const Receipt& receipt) {
  const Verdicts& verdicts = receipt.verdicts;
  if (!receipt.leaks.empty()) return "leaked a secret";
  if (verdicts.compliance == Verdict::fail) return "reached a limit";
  return verdicts.outputs == Verdict::fail ? "its outputs were rejected"
                                           : "a postcondition does not hold";
}

void distrust_denial_counts(std::vector<PostconditionResult>& results, const Receipt& receipt,
                            const Bundle& bundle) {
  if (std::ranges::count(receipt.unobserved, hidden_by_own_filter) == 0) return;
  for (std::size_t index = 0; index < std::min(results.size(), bundle.postconditions.size());
       ++index) {
    if (!mentions(bundle.postconditions[index].test, Operation::denials)) continue;
    results[index].holds = false;
    results[index].detail =
        "`denials` is unknown, since the job loaded a seccomp filter of its own";
  }
}

}  // namespace

void judge_conduct(Receipt& receipt, const Bundle& bundle) {
  const Termination& end = receipt.termination;
  receipt.verdicts.execution =
      verdict_of(end.reason == EndReason::exited && (end.exit_code == 0 || expects_exit(bundle)));
  const bool was_killed = end.reason == EndReason::syscall ||
                          std::ranges::count(receipt.denials, "kill", &Denial::action) > 0;
  receipt.verdicts.compliance =
      verdict_of(!was_killed && receipt.limit_events.empty() && receipt.leaks.empty());
}

InspectionTask inspection_task(const Receipt& receipt, const Bundle& bundle) {
  JobFacts facts{receipt.termination.exit_code.value_or(0), receipt.unlisted_denials,
                 receipt.usage.network_requests};
  for (const Denial& denial : receipt.denials) facts.denials += denial.count;
  return {bundle.outputs, bundle.undeclared_outputs, bundle.postconditions, facts,
          receipt.verdicts.execution != Verdict::pass};
}

void judge_results(Receipt& receipt, const Bundle& bundle, Result<InspectionReport> inspection) {
  InspectionReport report =
      inspection
          ? std::move(*inspection)
          : InspectionReport{.findings = {"the inspector failed: " + inspection.error().message}};
  distrust_denial_counts(report.postconditions, receipt, bundle);
  Verdicts& verdicts = receipt.verdicts;
  verdicts.outputs =
      verdict_of(report.findings.empty() && std::ranges::count(report.files, FileStatus::rejected,
                                                               &InspectedFile::status) == 0);
  if (verdicts.execution == Verdict::pass && verdicts.outputs == Verdict::pass) {
    verdicts.postconditions =
        verdict_of(report.postconditions.size() == bundle.postconditions.size() &&
                   std::ranges::all_of(report.postconditions, &PostconditionResult::holds));
  }
  if (!report.leaks.empty()) verdicts.compliance = Verdict::fail;
  std::ranges::move(report.leaks, std::back_inserter(receipt.leaks));
  for (InspectedFile& file : report.files) {
    file.executable =
        file.executable && all_contracts(bundle, file, [](const OutputContract& output) {
          return std::ranges::count(output.permits, Permit::executables) > 0;
        });
    receipt.outputs.push_back({std::move(file)});
  }
  receipt.output_findings = std::move(report.findings);
  receipt.postconditions = std::move(report.postconditions);
}

void add_postcondition(Receipt& receipt, PostconditionResult result) {
  if (!result.holds) receipt.verdicts.postconditions = Verdict::fail;
  receipt.postconditions.push_back(std::move(result));
}

void decide_acceptance(Receipt& receipt) {
  const Verdicts& verdicts = receipt.verdicts;

  receipt.accepted =
      verdicts.postconditions == Verdict::pass && verdicts.compliance == Verdict::pass;
  if (!receipt.accepted && verdicts.execution == Verdict::pass) {
    receipt.termination.detail += fmt::format(", but {}", cause_of_rejection(receipt));
  }
}

bool is_exportable(const Receipt& receipt, const Bundle& bundle, const InspectedFile& file) {
  if (file.status != FileStatus::passed || file.outputs.empty() || !receipt.leaks.empty())
    return false;
  return receipt.accepted || all_contracts(bundle, file, [](const OutputContract& output) {
           return output.when == ExportWhen::always;
         });
}

int exit_status_of(const Receipt& receipt) {
  if (receipt.accepted) return 0;
  const Termination& end = receipt.termination;
  if (!receipt.cleanup_confirmed) return refused_status;
  switch (end.reason) {
    case EndReason::refused:
    case EndReason::uncertain:
      return refused_status;
    case EndReason::time:
    case EndReason::cpu_time:
    case EndReason::memory:
    case EndReason::log:
    case EndReason::stopped:
      return stopped_status;
    case EndReason::syscall:
    case EndReason::folder:
      return not_accepted_status;
    case EndReason::signalled:
      return 128 + static_cast<int>(end.signal.value_or(0));
    case EndReason::exited:
      break;
  }
  const auto own = static_cast<int>(end.exit_code.value_or(0));
  return own == 0 || own == stopped_status || own == refused_status ? not_accepted_status : own;
}

}  // namespace policyc::acceptance
