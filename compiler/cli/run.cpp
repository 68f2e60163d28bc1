#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/job_options.h"
#include "runtime/base/outer_filter.h"
#include "runtime/client/policyrun.h"

namespace policyc::compiler {
namespace {

constexpr int refused_status = 125;

bool has_piped_data() {
  struct stat status{};
  int waiting = 0;
  return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
         ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

// Returns only on failure.
Result<> run(const Arguments& arguments) {
  TRY(check_needed_calls());
  const auto compiled =
      TRY(compile_and_report(arguments.get("FILE"), {.root = chosen_root(arguments)}));
  if (!compiled) return fail("the job was not started");
  const ProvedBundle proved = TRY(compiled->prove());
  const Envelope bundle = proved.envelope();
  Proposal proposal = TRY(read_proposal(arguments));
  proposal.takes_own_input = proposal.standard_input == "-";
  if (proposal.takes_own_input) proposal.standard_input.reset();
  FrozenJob job =
      TRY(freeze_job(proposal, proved.bundle(), digest_of(bundle.payload), current_time()));
  if (!job.request.standard_input && has_piped_data())
    job.notes.emplace_back("the job does not get what waits on standard input; add `--stdin -`");
  client::RunCommand command{.home = arguments.find("--home"),
                             .out = arguments.find("--out"),
                             .receipt = arguments.find("--receipt"),
                             .standard_output = arguments.find("--stdout"),
                             .standard_error = arguments.find("--stderr"),
                             .quiet = arguments.has("--quiet"),
                             .allow_degraded = arguments.has("--allow-degraded")};
  command.job = TRY(client::self_approve_in_memory(bundle, announce_request(job, arguments)));
  return TRY(client::Policyrun::find()).replace_this_process(command);
}

int run_or_refuse(const Arguments& arguments) {
  report(run(arguments).error(), Status::unusable);
  return refused_status;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Build, request, approve with a throwaway key, and run, in one step",
          .example =
              "policyc run report.policy --code report.py --input data=sales.csv --out out "
              "-- python3 /code/report.py",
          .options = with_job_options(
              {{"FILE", Arity::required, "", "The policy"},
               root_option(),
               {"--out", Arity::optional, "DIR", "A new or empty folder for the accepted outputs"},
               {"--receipt", Arity::optional, "FILE", "Where to write the signed receipt"},
               {"--stdout", Arity::optional, "FILE", "Send the job's standard output to a file"},
               {"--stderr", Arity::optional, "FILE", "Send the job's standard error to a file"},
               {"--quiet", Arity::flag, "", "Print no notes, and no summary unless the job fails"},
               {"--allow-degraded", Arity::flag, "",
                "Run even if this host cannot enforce everything"}}),
          .run = run_or_refuse,
          .takes_command = true,
          .usage_status = refused_status};
}

}  // namespace policyc::compiler
