#include "runtime/runner/recovery.h"

#include "runtime/cli/commands.h"
#include "runtime/home/home.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

int print_recovery(const runner::Recovery& recovery, std::string_view if_nothing) {
  for (const std::string& line : recovery.lines) print_out(printable(line) + "\n");
  if (recovery.lines.empty()) print_out(if_nothing);
  return recovery.is_complete ? 0 : finding_status;
}

Result<int> stop(const Arguments& arguments) {
  if (arguments.has("JOB") == arguments.has("--all")) return fail("give either a JOB or --all");
  const std::string home = TRY(open_existing_home(arguments.find("--home")));
  const auto stopped = runner::stop_jobs(home, arguments.find("JOB"), arguments.has("--preserve"));
  return stopped ? print_recovery(*stopped, "no job is running in " + printable(home) + "\n")
                 : report(stopped.error(), finding_status);
}

Result<int> reconcile(const Arguments& arguments) {
  const std::string home = TRY(home_of(arguments));
  return print_recovery(TRY(runner::reconcile_everything(home, TRY(read_host_settings(home)))),
                        "nothing to reconcile\n");
}

}  // namespace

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
