#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/outer_filter.h"
#include "runtime/gateway/cli/commands.h"

int main(int argc, char** argv) {
  using namespace policyc;
  using namespace policyc::gateway;
  adapt_to_outer_filter();
  // With one of these closed, the next file opened would take its place.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) != descriptor) return 2;
  }
  Command program{.name = "policygate",
                  .summary = "Lets an agent propose jobs, and only policy decide.",
                  .example = "policygate init"};
  program.subcommands.insert(program.subcommands.begin(),
                             {init_command(), mcp_command(), serve_command(), pending_command(),
                              reject_command(), provision_command(), cluster_command()});
  return run_command_line(program, argc, argv);
}
