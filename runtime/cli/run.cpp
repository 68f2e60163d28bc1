#include "runtime/cli/commands.h"
#include "runtime/evidence/receipt_text.h"
#include "runtime/runner/job.h"
#include "runtime/acceptance/verdicts.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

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
       .paths_file = arguments.find("--paths-tried")});
  for (const std::string& warning : outcome.warnings)
    print_err("policyrun: " + printable(warning) + "\n");
  if (outcome.exit_status != 0 || !arguments.has("--quiet")) {
    print_err("policyrun: " + evidence::summarise_receipt(outcome.receipt));
  }
  for (const std::string& failure : outcome.failures) report({failure});
  return outcome.exit_status;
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
                      {"--quiet", Arity::flag, "", "Print a summary only for a failure"},
                      home_option()},
          .run = reporting<run, acceptance::refused_status>,
          .usage_status = acceptance::refused_status};
}

}  // namespace policyc
