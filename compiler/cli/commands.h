// The subcommands of policyc. Each has a file of its own.
#pragma once

#include "runtime/base/command_line.h"

namespace policyc::compiler {

Command init_command();
Command check_command();
Command test_command();
Command accept_command();
Command fmt_command();
Command diff_command();
Command query_command();
Command explain_command();
Command lsp_command();
Command emit_command();
Command prove_command();
Command import_command();
Command keygen_command();
Command build_command();
Command sign_command();
Command request_command();
Command approve_command();
Command show_command();
Command run_command();
Command shell_command();
Command learn_command();

}  // namespace policyc::compiler
