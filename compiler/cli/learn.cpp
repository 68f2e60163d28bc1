#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/job_options.h"
#include "compiler/learn/first_test.h"
#include "compiler/learn/learn.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t most_rounds = 1000;
constexpr std::size_t shown_limit = 50;
constexpr std::size_t shown_error_bytes = 2000;

void say(std::string_view line) { print_err("policyc: " + printable(line) + "\n"); }

void print_withheld(std::vector<Withheld> all, bool passes) {
  // Most runtimes look there, and manage without.
  if (passes) std::erase_if(all, [](const Withheld& it) { return it.what.starts_with("/sys/"); });
  if (all.empty()) return;
  print_err(passes ? "Not granted, and the job passes without:\n" : "Not granted:\n");
  for (std::size_t index = 0; index < std::min(all.size(), shown_limit); ++index) {
    const auto& [what, why, line] = all[index];
    print_err(fmt::format("  {}: {}\n", printable(what), printable(why)));
    if (!line.empty()) print_err(fmt::format("    by hand: {}\n", printable(line)));
  }
  if (all.size() > shown_limit) print_err(fmt::format("  and {} more\n", all.size() - shown_limit));
}

void print_failure(const Trial& trial) {
  const Receipt& receipt = trial.receipt;
  say("the job does not pass: " + receipt.termination.detail);
  std::vector<std::string> findings = receipt.output_findings;
  for (const auto& [file, digest] : receipt.outputs) {
    if (file.status == FileStatus::rejected)
      findings.push_back(file.path + ": " + join(file.findings, "; "));
  }
  const std::string_view errors = trim(trial.standard_error);
  if (!errors.empty()) {
    const std::size_t start = errors.size() - std::min(errors.size(), shown_error_bytes);
    for (const std::string_view line : split(errors.substr(start), '\n'))
      findings.push_back("| " + std::string(line));
  }
  findings.resize(std::min(findings.size(), shown_limit));
  for (const std::string& finding : findings) print_err("  " + printable(finding) + "\n");
}

// A policy that has no test gets its first, unless that would not compile.
Result<> write_policy(const PolicyFile& file, const Lesson& lesson, const Proposal& job,
                      const RootChoice& root) {
  const Compilation compilation = TRY(file.compile_with(lesson.additions));
  if (!compilation.compiled)
    return fail("{} is unchanged, since it would not pass `check`", file.path);
  if (TRY(file.reader(policy_file_at(file.path))) != file.saved)
    return fail("{} changed while the job ran, so nothing was written", file.path);
  const std::string text = TRY(with_additions(file.saved, lesson.additions));
  const PolicyFile tested{
      file.path,
      with_first_test(text, file.path, root, compilation.compiled->policy(), job, lesson),
      file.reader};
  const bool adds_test = TRY(load_policy(file.path, file.reader)).tests.empty() &&
                         TRY(tested.compile_with({})).compiled;
  TRY(rewrite_file(file.path, adds_test ? tested.saved : text));
  say(fmt::format("wrote {}{}", file.path,
                  adds_test ? ", with a first test for `policyc test`" : ""));
  return {};
}

Result<Status> conclude(const PolicyFile& file, const Lesson& lesson, const Proposal& job,
                        const Arguments& arguments) {
  const bool wants_written = arguments.has("--write");
  const bool passes = lesson.last.receipt.accepted;
  const std::string hosts = join(lesson.hosts(), ", ");
  print_out(missing_imports(file.saved, lesson.additions) +
            render_additions(lesson.additions, "  "));
  print_withheld(lesson.withheld, passes);
  if (lesson.ran_out_of_rounds) say("more --rounds might find more, or a smaller proposal");
  if (passes) {
    say(lesson.additions.empty() ? "the job passes, and there is nothing to add"
                                 : "the job passes with these additions");
  } else {
    print_failure(lesson.last);
  }
  if (!hosts.empty()) say("the job asked for " + hosts + "; no request was sent");
  if (lesson.additions.empty()) return passes ? Status::fine : Status::finding;

  if (!passes && hosts.empty()) {
    if (wants_written) say(file.path + " is unchanged");
  } else if (wants_written) {
    TRY(write_policy(file, lesson, job, chosen_root(arguments)));
    if (!hosts.empty())
      say("warning: jobs under it can now reach " + hosts + "; review that, then learn again");
  } else {
    say("--write adds them to " + file.path);
  }
  return passes ? Status::fine : Status::finding;
}

Result<Status> learn_policy(const Arguments& arguments) {
  const std::size_t rounds = parse_unsigned(arguments.get("--rounds", "40")).value_or(0);
  if (rounds < least_rounds || rounds > most_rounds)
    return fail("--rounds takes a number from {} to {}", least_rounds, most_rounds);
  const std::string path = arguments.get("FILE");
  const RootChoice root = chosen_root(arguments);
  const PolicyFile file{path, TRY(read_policy_text(path, root)), reader_for(path, root),
                        TRY(chosen_ceilings(arguments))};
  Compilation compilation = TRY(file.compile_with({}));
  std::erase_if(compilation.diagnostics,
                [](const Diagnostic& found) { return found.code == Code::nothing_to_run; });
  print_diagnostics(compilation.diagnostics, compilation.sources);
  if (has_errors(compilation.diagnostics)) return Status::finding;
  const LoadedPolicy loaded = TRY(load_policy(path, file.reader));
  if (!loaded.policy) return fail("{} has no `policy` block; name a file that has one", path);

  SampleJob job{.proposal = TRY(read_proposal(arguments))};
  job.allow_degraded = arguments.has("--allow-degraded");
  std::size_t round = 0;
  const Lesson lesson = TRY(learn(file, *loaded.policy, job, rounds, [&](const Trial& trial) {
    if (arguments.has("--quiet")) return;
    if (round == 0) {
      for (const std::string& note : trial.notes) say("note: " + note);
    }
    say(fmt::format("round {}: {}", ++round, trial.receipt.termination.detail));
  }));
  return conclude(file, lesson, job.proposal, arguments);
}

}  // namespace

Command learn_command() {
  return {.name = "learn",
          .summary = "Run a trusted sample job, and propose what its policy lacks",
          .example = "policyc learn report.policy --code report.py -- python3 /code/report.py",
          .options = with_job_options(
              {{"FILE", Arity::required, "", "The policy"},
               root_option(),
               within_option(),
               {"--write", Arity::flag, "", "Add the proposal to the file"},
               {"--rounds", Arity::optional, "N", "Run the job at most this often; by default 40"},
               {"--quiet", Arity::flag, "", "Print no notes, and no line for each round"},
               {"--allow-degraded", Arity::flag, "",
                "Run even if this host cannot enforce everything"}}),
          .run = exit_status_of<learn_policy>,
          .takes_command = true};
}

}  // namespace policyc::compiler
