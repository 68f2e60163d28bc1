#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/outer_filter.h"
#include "runtime/cli/commands.h"

int main(int argc, char** argv) {
  using namespace policyc;
  adapt_to_outer_filter();
  // With one of these closed, the next file opened would take its place and get the job's output.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor) return 125;
  }
  const Command program{
      .name = "policyrun",
      .summary = "Runs a job only as it was approved, and leaves a signed receipt.",
      .example = "policyrun run report.bundle job.request --out out --receipt receipt.json",
      .subcommands = {run_command(), trust_command(), show_command(), verify_command(),
                      jobs_command(), stop_command(), reconcile_command(), audit_command(),
                      invalidate_command(), prune_command(), image_command(), guest_command(),
                      layer_command(), advisories_command(), doctor_command(), prepare_command()}};
  return run_command_line(program, argc, argv);
}
