#include "runtime/acceptance/changes.h"

#include <algorithm>
#include <cstring>

#include "runtime/acceptance/inspection.h"
#include "runtime/acceptance/leaks.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::acceptance {
namespace {

constexpr std::size_t patch_finding_limit = 25;

DifferTask differ_task(const OutputContract& output) {
  return {.size = std::min(output.size, output.total),
          .executables = std::ranges::count(output.permits, Permit::executables) > 0};
}

// A differ that fails leaves an empty patch with a problem, so that other outputs are still judged.
DifferResult compare_input(const OutputContract& output, const ChangedJob& job, int after,
                           supervisor::Supervisor& supervisor) {
  auto result =
      run_differ(differ_task(output), job.inputs.at(output.changes).get(), after, supervisor);
  if (result) return std::move(*result);
  return {.report = {.problems = {"the differ failed: " + printable(result.error().text())}}};
}

std::vector<std::string> findings_on_patch(const OutputContract& output, DifferReport report,
                                           const ChangedJob& job, int after) {
  std::vector<std::string> findings = std::move(report.problems);
  for (const std::string& path : report.paths) {
    const auto torn =
        why_torn(job.interruption, after, path, fmt::format("/in/{}/{}", output.changes, path));
    if (torn) findings.push_back(fmt::format("{}: {}", printable(shortened(path, 200)), *torn));
  }
  findings.resize(std::min(findings.size(), patch_finding_limit));
  for (std::string& finding : findings)
    finding = fmt::format("output {}: {}", output.name, shortened(finding, 2000));
  return findings;
}

// The message of a failed system call may name a file of the job's, and so hold a secret.
Result<> put_patch(const std::string& path, std::string_view patch,
                   sandbox::WrittenFiles& sandbox) {
  const Result<> put = sandbox.put_output(path, [&](int file) { return write_all(file, patch); });
  if (put) return {};
  const int code = put.error().system_code;
  return fail("the patch cannot be written to /out/{}: {}", path,
              code == ENOSPC ? "the job has filled /out"
              : code != 0    ? std::strerror(code)
                             : "the job has put too deep a folder there");
}

}  // namespace

Result<> check_differ_installed(const Bundle& bundle) {
  if (!std::ranges::all_of(bundle.outputs, &std::string::empty, &OutputContract::changes))
    TRY(supervisor::find_helper("differ"));
  return {};
}

Result<DifferResult> run_differ(const DifferTask& task, int before, int after,
                                supervisor::Supervisor& supervisor) {
  const supervisor::Helper helper = TRY(supervisor::find_helper("differ"));
  const auto session = TRY(supervisor.open_helper({.bundle = helper.bundle}));
  const supervisor::LoadedCommand command = TRY(session->load(
      {.arguments = {base_name(helper.program), encode_differ_task(task)},
       .program = helper.program,
       .program_is_on_host = true,
       .lent_descriptors = {{before_descriptor, before}, {after_descriptor, after}}}));
  supervisor::LogSink patch;
  supervisor::LogSink report;
  const supervisor::Observation seen = TRY(session->run({command, patch, report}));
  TRY(session->close());
  const Termination& end = seen.termination;
  if (end.reason != EndReason::exited || end.exit_code != 0) return fail("{}", end.detail);
  // It may have exited before a limit was noticed, and then what it printed is cut short.
  if (!seen.limit_events.empty()) return fail("it reached `{}`", seen.limit_events.front().limit);
  return DifferResult{patch.collected(), TRY(parse_differ_report(report.collected()))};
}

Result<WrittenPatches> write_patches(const ChangedJob& job, supervisor::Supervisor& supervisor) {
  WrittenPatches written;
  for (const OutputContract& output : job.bundle.outputs) {
    if (output.changes.empty()) continue;
    const std::string& path = output.paths.front();
    const std::string folder = "/in/" + output.changes;
    const Fd after = TRY(job.sandbox.snapshot(folder));
    DifferResult result = compare_input(output, job, after.get(), supervisor);
    // A patch compresses a binary file and escapes a name, so those are searched as they lie. This
    // comes first, because the quarantine could not mask a secret in that form.
    written.leaks = TRY(find_leaks_among(job.redactor, after.get(), folder, result.report.paths));
    if (!written.leaks.empty()) break;
    TRY(put_patch(path, result.patch, job.sandbox));
    const Fd out = TRY(job.sandbox.snapshot("/out"));
    written.leaks = TRY(find_leaks_among(job.redactor, out.get(), "/out", {path}));
    if (!written.leaks.empty()) break;
    written.patches.push_back(
        {path, findings_on_patch(output, std::move(result.report), job, after.get())});
  }
  return written;
}

InspectionReport with_patch_findings(InspectionReport report,
                                     const std::vector<WrittenPatch>& patches) {
  for (const WrittenPatch& patch : patches) {
    const auto file = std::ranges::find(report.files, patch.path, &InspectedFile::path);
    // Then the inspection failed as a whole, and has said why.
    if (file == report.files.end() && !report.findings.empty()) continue;
    if (file == report.files.end()) {
      report.findings.push_back(fmt::format("the inspector did not see {}", patch.path));
    } else if (!patch.findings.empty() || file->status != FileStatus::passed) {
      file->status = FileStatus::rejected;
      if (!patch.findings.empty()) file->findings = patch.findings;
      report.postconditions.clear();
    }
  }
  return report;
}

}  // namespace policyc::acceptance
