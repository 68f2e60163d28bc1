#include "compiler/testing/job_test.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t shown_reason_limit = 20;
constexpr std::size_t shown_log_bytes = 2000;

struct JobEnd {
  TestedOutcome outcome;
  std::vector<std::string> reasons;
};

Result<SampleJob> sample_of(const TestJob& job, const TestFiles& files, SampleJob host) {
  Proposal& proposal = host.proposal;
  proposal.command = job.command.value;
  if (job.code) proposal.code = TRY(files.resolve_given(job.code->value));
  if (job.standard_input) {
    proposal.standard_input = TRY(files.resolve_given(job.standard_input->value));
    if (open_file(*proposal.standard_input, O_PATH | O_DIRECTORY))
      return fail("`stdin` names a file, and {} is a folder",
                  files.shown(job.standard_input->value));
  }
  for (const auto& [name, paths] : job.inputs) {
    for (const std::string& path : paths.value)
      proposal.inputs[name].push_back(TRY(files.resolve_given(path)));
  }
  return host;
}

TestedOutcome outcome_of(const Receipt& receipt) {
  const EndReason reason = receipt.termination.reason;
  if (receipt.accepted) return TestedOutcome::accepted;
  if (reason == EndReason::refused) return TestedOutcome::refused;
  const bool ended_itself = reason == EndReason::exited || reason == EndReason::signalled;
  return ended_itself ? TestedOutcome::rejected : TestedOutcome::stopped;
}

JobEnd end_of(const Receipt& receipt) {
  JobEnd end{outcome_of(receipt), {receipt.termination.detail}};
  std::vector<std::string>& reasons = end.reasons;
  if (end.outcome == TestedOutcome::stopped)
    reasons.front().insert(0, fmt::format("{}: ", to_string(receipt.termination.reason)));
  for (const LimitEvent& event : receipt.limit_events)
    reasons.push_back(fmt::format("it reached the limit `{}`", event.limit));
  std::ranges::copy(receipt.output_findings, std::back_inserter(reasons));
  for (const auto& [file, digest] : receipt.outputs) {
    for (const std::string& finding : file.findings) reasons.push_back(file.path + ": " + finding);
  }
  for (const PostconditionResult& line : receipt.postconditions) {
    if (!line.holds)
      reasons.push_back(fmt::format("{} ({}): {}", line.text, line.rule, line.detail));
  }
  for (const Leak& leak : receipt.leaks)
    reasons.push_back(fmt::format("the secret {} leaked into {}", leak.secret, leak.place));
  for (const Denial& denial : receipt.denials)
    reasons.push_back(fmt::format("denied {} ({})", denial.call, denial.rule));
  return end;
}

// The margin keeps the job's text from passing for ours, or for a CI system's commands.
std::string detail_of(const JobEnd& end, const SampleRun& run) {
  std::vector<std::string> lines = end.reasons;
  lines.resize(std::min(lines.size(), shown_reason_limit));
  for (std::string& line : lines) line = "- " + shortened(printable(line), 500);
  const std::string printed = run.read("stderr").value_or("");
  const std::string_view log = trim(printed);
  if (log.empty()) return join(lines, "\n");
  for (const std::string_view line :
       split(log.substr(log.size() - std::min(log.size(), shown_log_bytes)), '\n')) {
    lines.push_back("| " + printable(line));
  }
  return join(lines, "\n");
}

std::string judge_outcome(const Setting<TestedOutcome>& wanted, const JobEnd& end) {
  if (end.outcome != wanted.value) {
    return fmt::format("expected the job to be {}, but it was {}", to_string(wanted.value),
                       to_string(end.outcome));
  }
  const std::string because = to_lower_ascii(wanted.origin.reason);
  const auto says_it = [&](const std::string& line) {
    return to_lower_ascii(line).contains(because);
  };
  if (end.outcome == TestedOutcome::accepted || std::ranges::any_of(end.reasons, says_it))
    return "";
  return fmt::format("the job was {}, but none of the reasons has the text {}",
                     to_string(end.outcome), string_literal(wanted.origin.reason));
}

Result<GoldenFolder> golden_of(const TestJob& job, const TestFiles& files, const Proposal& given) {
  GoldenFolder golden{TRY(files.resolve(job.golden->value)), files.shown(job.golden->value)};
  std::vector<std::string> others{TRY(files.resolve(".")), given.code.value_or("/"),
                                  given.standard_input.value_or("/")};
  for (const auto& [name, paths] : given.inputs)
    others.insert(others.end(), paths.begin(), paths.end());
  if (std::ranges::none_of(others, [&](auto& other) { return is_within(other, golden.path); }))
    return golden;
  return fail("the golden folder {} holds the test or its job's files; give it a folder of its own",
              golden.shown);
}

}  // namespace

Result<JobVerdict> run_test_job(const TestJob& job, const TestFiles& files, const Policy& policy,
                                const ProvedBundle& proved, const SampleJob& host, GoldenUse use) {
  const SampleJob sample = TRY(sample_of(job, files, host));
  std::optional<GoldenFolder> golden;
  if (job.golden) golden = TRY(golden_of(job, files, sample.proposal));
  // What this host lacks is no refusal by the policy.
  TRY(image_root_of(sample.proposal, proved.bundle()));
  TRY(check_not_expired(proved.bundle(), current_time()));
  JobVerdict verdict{
      .line = (job.outcome.origin.is_written() ? job.outcome.origin : job.command.origin).span};
  SampleRun run;
  const Result<> frozen = run.freeze(proved, sample);
  if (!frozen &&
      (frozen.error().system_code != 0 || frozen.error().kind == ErrorKind::no_such_program))
    return Failure(frozen.error());
  JobEnd end{TestedOutcome::refused, {frozen ? "" : frozen.error().message}};
  if (frozen) {
    const Receipt receipt = TRY(run.run());
    const Termination& how = receipt.termination;
    if (how.reason == EndReason::stopped || how.reason == EndReason::uncertain) {
      return JobVerdict{"the job did not run to its end",
                        printable(how.detail),
                        verdict.line,
                        {},
                        how.reason == EndReason::stopped};
    }
    if (how.reason == EndReason::refused && job.outcome.origin.reason.empty())
      return fail("this host refused the job: {}", how.detail);
    end = end_of(receipt);
  }
  verdict.message = judge_outcome(job.outcome, end);
  if (!verdict.message.empty()) verdict.detail = detail_of(end, run);
  if (!verdict.message.empty() || !golden) return verdict;
  if (use == GoldenUse::update) {
    verdict.notes = TRY(update_golden(*golden, run.exports(), policy.outputs));
  } else if (const auto lines = TRY(compare_golden(*golden, run.exports())); !lines.empty()) {
    verdict = {
        printable(fmt::format("the exports differ from {}; `--update` rewrites it", golden->shown)),
        "- " + join(lines, "\n- "), job.golden->origin.span};
  }
  return verdict;
}

}  // namespace policyc::compiler
