#include <unistd.h>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/lsp/server.h"

namespace policyc::compiler {
namespace {

Result<Status> serve_editor(const Arguments& arguments) {
  if (isatty(STDIN_FILENO) == 1) {
    return fail("`policyc lsp` is for an editor to start; at a terminal, use `policyc check`");
  }
  const bool was_shut_down = TRY(lsp::serve(STDIN_FILENO, STDOUT_FILENO, preferred_root(arguments),
                                            arguments.all("--within")));
  return was_shut_down ? Status::fine : Status::finding;
}

}  // namespace

Command lsp_command() {
  return {.name = "lsp",
          .summary = "Serve an editor by the Language Server Protocol",
          .example = "policyc lsp",
          .options = {{"--stdio", Arity::flag, "", "Changes nothing; some editors pass it"},
                      within_option(),
                      root_option()},
          .run = exit_status_of<serve_editor>};
}

}  // namespace policyc::compiler
