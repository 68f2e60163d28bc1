#include "compiler/cli/commands.h"
#include "runtime/base/outer_filter.h"

int main(int argc, char** argv) {
  using namespace policyc;
  using namespace policyc::compiler;
  adapt_to_outer_filter();
  const Command program{
      .name = "policyc",
      .summary = "Check, compile and sign sandbox policies, and propose and approve jobs",
      .example = "policyc run report.policy --code report.py --out out -- python3 /code/report.py",
      .subcommands = {init_command(),    check_command(),  test_command(),  fmt_command(),
                      diff_command(),    accept_command(), query_command(), explain_command(),
                      lsp_command(),     emit_command(),   prove_command(), import_command(),
                      keygen_command(),  build_command(),  sign_command(),  request_command(),
                      approve_command(), show_command(),   run_command(),   shell_command(),
                      learn_command()}};
  return run_command_line(program, argc, argv);
}
