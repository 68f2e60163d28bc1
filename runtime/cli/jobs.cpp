// The commands that start, list and end jobs: run, prepare, jobs, stop and reconcile.
#include <deque>

#include "runtime/base/console.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"
#include "runtime/cli/commands.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/journal.h"
#include "runtime/evidence/log_reader.h"
#include "runtime/evidence/packages.h"
#include "runtime/evidence/receipt_text.h"
#include "runtime/runner/job.h"
#include "runtime/runner/prepared.h"
#include "runtime/runner/recovery.h"

namespace policyc {
namespace {

Result<FileLocations> given_locations(const Arguments& arguments) {
  FileLocations locations{.code = arguments.all("--code"),
                          .standard_input = arguments.find("--stdin")};
  for (const std::string& input : arguments.all("--input")) {
    const std::size_t equals = input.find('=');
    if (equals == std::string::npos) return fail("write --input as NAME=PATH, not `{}`", input);
    locations.inputs[input.substr(0, equals)].push_back(input.substr(equals + 1));
  }
  return locations;
}

int print_outcome(const runner::RunOutcome& outcome, bool is_quiet) {
  // Warnings may be about other jobs. They come first, since client/ quotes the last message.
  for (const std::string& warning : outcome.warnings)
    print_err("policyrun: " + printable(warning) + "\n");
  if (outcome.exit_status != 0 || !is_quiet) {
    print_err("policyrun: " + evidence::summarise_receipt(outcome.receipt));
  }
  for (const std::string& failure : outcome.failures) report({failure});
  return outcome.exit_status;
}

Result<int> run(const Arguments& arguments) {
  const runner::RunOutcome outcome = runner::run_job(
      {.home = TRY(home_of(arguments)),
       .submission = {arguments.get("BUNDLE"), arguments.get("REQUEST"),
                      arguments.find("--self-approved-key"), TRY(given_locations(arguments))},
       .out = arguments.find("--out"),
       .receipt_file = arguments.find("--receipt"),
       .stdout_file = arguments.find("--stdout"),
       .stderr_file = arguments.find("--stderr"),
       .allow_degraded = arguments.has("--allow-degraded"),
       .paths_file = arguments.find("--paths-tried"),
       .takes_steps = arguments.has("--steps")});
  return print_outcome(outcome, arguments.has("--quiet"));
}

Result<int> prepare(const Arguments& arguments) {
  const auto outcome =
      TRY(runner::run_prepared({.home = TRY(home_of(arguments)),
                                .bundle_path = arguments.get("BUNDLE"),
                                .is_session = arguments.has("--steps"),
                                .likely_program = arguments.get("--program", "")}));
  return outcome ? print_outcome(*outcome, true) : 0;
}

std::string_view state_of(evidence::InvalidatedJobs& invalidated, const Receipt& receipt) {
  const EndReason reason = receipt.termination.reason;
  if (reason == EndReason::refused || reason == EndReason::uncertain) return to_string(reason);
  if (invalidated.contains(receipt)) return "invalidated";
  return receipt.accepted ? "accepted" : "failed";
}

// `purls` are those of the package that was asked about, if one was.
std::string row_of(const Receipt& receipt, std::string_view state, bool as_json,
                   const std::vector<std::string>& purls) {
  std::string detail = receipt.termination.detail;
  Json::Object row{{"job_id", receipt.job_id ? Json(*receipt.job_id) : Json()},
                   {"attempt", receipt.attempt},
                   {"started", to_string(receipt.started)},
                   {"state", state},
                   {"policy", receipt.policy},
                   {"detail", detail}};
  detail = shortened(detail, 80);
  if (!purls.empty()) {
    std::vector<std::string> made;
    made.reserve(receipt.made_layers.size());
    for (const MadeLayer& layer : receipt.made_layers) made.push_back(to_string(layer.digest));
    row.insert({{"packages", encode(purls)}, {"made_layers", encode(made)}});
    detail = join(purls, " ") + (made.empty() ? "" : "  made the layer ") + join(made, " and ");
  }
  if (as_json) return pretty_json(row);
  return printable(fmt::format("{:32}  {}  {:11}  {}  {}", receipt.job_id.value_or(receipt.attempt),
                               to_string(receipt.started), state, receipt.policy, detail));
}

Result<int> list_jobs(const Arguments& arguments) {
  const Home home = TRY(home_of(arguments));
  const bool as_json = arguments.has("--json");
  const auto most = parse_unsigned(arguments.get("--last", std::to_string(largest_quantity)));
  if (!most) return fail("--last takes a whole number");
  std::optional<evidence::PackageSearch> search;
  if (const auto purl = arguments.find("--package"))
    search = TRY(evidence::PackageSearch::start(home, TRY(parse_purl(*purl))));
  // Empty for a job that did not have the package.
  const auto row_for = [&](const Receipt& receipt, std::string_view state) {
    const std::set<std::string> purls = search ? search->look_at(receipt) : std::set<std::string>();
    if (search && (purls.empty() || state == "refused")) return std::string();
    return row_of(receipt, state, as_json, {purls.begin(), purls.end()});
  };

  evidence::InvalidatedJobs invalidated(home);
  std::deque<std::string> rows;
  TRY(evidence::for_each_record(
      home, evidence::Event::receipt, "", [&](const evidence::Record& record) -> Result<> {
        const Receipt receipt = TRY(evidence::receipt_in(record));
        if (std::string row = row_for(receipt, state_of(invalidated, receipt)); !row.empty())
          rows.push_back(std::move(row));
        if (rows.size() > *most) rows.pop_front();
        return {};
      }));
  const auto pruned = search ? search->unseen_makers() : std::map<std::string, Receipt>();
  for (const auto& [attempt, maker] : pruned)
    rows.push_front(row_for(maker, state_of(invalidated, maker)));
  for (auto& [job, lock_holder] : TRY(evidence::observe_running(home))) {
    if (search)
      job.admitted.packages =
          evidence::read_journal(home, job.admitted.attempt).value_or(job).packages;
    if (std::string row = row_for(job.admitted, lock_holder ? "running" : "abandoned");
        !row.empty())
      rows.push_back(std::move(row));
  }
  const std::string text = join({rows.begin(), rows.end()}, as_json ? "," : "\n");
  if (as_json || !text.empty()) print_out(as_json ? "[" + text + "]\n" : text + "\n");
  return 0;
}

int print_recovery(const runner::Recovery& recovery, std::string_view if_nothing) {
  for (const std::string& line : recovery.lines) print_out(printable(line) + "\n");
  if (recovery.lines.empty()) print_out(if_nothing);
  return recovery.is_complete ? 0 : finding_status;
}

Result<int> stop(const Arguments& arguments) {
  if (arguments.has("JOB") == arguments.has("--all")) return fail("give either a JOB or --all");
  const Home home = TRY(Home::open_existing(arguments.find("--home")));
  const auto stopped = runner::stop_jobs(home, arguments.find("JOB"), arguments.has("--preserve"));
  return stopped ? print_recovery(*stopped, "no job is running in " + printable(home.path()) + "\n")
                 : report(stopped.error(), finding_status);
}

Result<int> reconcile(const Arguments& arguments) {
  const Home home = TRY(home_of(arguments));
  return print_recovery(TRY(runner::reconcile_everything(home, TRY(read_host_settings(home)))),
                        "nothing to reconcile\n");
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Admit a request, run its job, inspect the outputs and sign a receipt",
          .example = "policyrun run report.bundle job.request --out out --receipt receipt.json",
          .options = {{"BUNDLE", Arity::required, "", "From `policyc build`"},
                      {"REQUEST", Arity::required, "",
                       "From `policyc request`, signed by `policyc approve`"},
                      {"--out", Arity::optional, "DIR", "A new or empty folder for the outputs"},
                      {"--receipt", Arity::optional, "FILE", "Also write the receipt here"},
                      {"--code", Arity::any_number, "PATH", "Where the code lies now"},
                      {"--input", Arity::any_number, "NAME=PATH", "Where an input lies now"},
                      {"--stdin", Arity::optional, "FILE", "Where the request's stdin lies now"},
                      {"--stdout", Arity::optional, "FILE", "Send the job's stdout to a file"},
                      {"--stderr", Arity::optional, "FILE", "Send the job's stderr to a file"},
                      {"--allow-degraded", Arity::flag, "",
                       "Use a substitute for a control that this host lacks"},
                      {"--self-approved-key", Arity::optional, "KEY.pub",
                       "For `policyc run`: trust this key alone, and say so in the receipt"},
                      {"--paths-tried", Arity::optional, "FILE",
                       "For `policyc learn`: list the paths that a self-approved job tries"},
                      {"--steps", Arity::flag, "",
                       "For a session: take its steps from the socket on standard input"},
                      {"--quiet", Arity::flag, "", "Print a summary only for a failure"},
                      home_option()},
          .run = reporting<run, runner::refused_status>,
          .usage_status = runner::refused_status};
}

Command prepare_command() {
  return {.name = "prepare",
          .summary = "For a gateway: make a sandbox, and run the request that it then names",
          .example = "policyrun prepare report.bundle --program /usr/bin/python3",
          .options = {{"BUNDLE", Arity::required, "", "From `policyc build`"},
                      {"--steps", Arity::flag, "", "For a session"},
                      {"--program", Arity::optional, "PATH", "The entry program to hash ahead"},
                      home_option()},
          .run = reporting<prepare, runner::refused_status>,
          .usage_status = runner::refused_status};
}

Command jobs_command() {
  return {.name = "jobs",
          .summary = "List past attempts, oldest first, and then the running jobs",
          .example = "policyrun jobs --last 20",
          .options = {{"--last", Arity::optional, "N", "Only so many past attempts"},
                      {"--package", Arity::optional, "PURL",
                       "Only the jobs that downloaded it or had it in a layer, with the layers "
                       "that they made"},
                      {"--json", Arity::flag, "", "Print a JSON array"},
                      home_option()},
          .run = reporting<list_jobs>};
}

Command stop_command() {
  return {.name = "stop",
          .summary = "Stop a running job, or all of them, and wait for the receipts",
          .example = "policyrun stop --all --preserve",
          .options = {{"JOB", Arity::optional, "", "A job's id, or its first 8 or more digits"},
                      {"--all", Arity::flag, "", "Every job of this home"},
                      {"--preserve", Arity::flag, "",
                       "Keep the scratch folders and /out in quarantine"},
                      home_option()},
          .run = reporting<stop>};
}

Command reconcile_command() {
  return {.name = "reconcile",
          .summary = "Clean up after a crash, and write the missing receipts",
          .example = "policyrun reconcile",
          .options = {home_option()},
          .run = reporting<reconcile>};
}

}  // namespace policyc
