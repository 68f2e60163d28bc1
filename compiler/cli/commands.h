// The subcommands of policyc. Each has a file of its own.
#pragma once

#include "runtime/support/command_line.h"

namespace policyc {

Command check_command();
Command emit_command();
Command keygen_command();
Command build_command();
Command request_command();
Command approve_command();
Command show_command();
Command run_command();

}  // namespace policyc
