// policygate's subcommands, and what they share.
#pragma once

#include "runtime/base/command_line.h"
#include "runtime/base/result.h"

namespace policyc::gateway {

Command mcp_command();
Command serve_command();

Command init_command();
Command pending_command();
Command reject_command();
Command provision_command();
Command cluster_command();

Option config_option();
// --config, then $POLICYGATE_CONFIG, then gateway.json in the default folder.
Result<std::string> config_path_of(const Arguments& arguments);
// $XDG_STATE_HOME/policygate.
Result<std::string> default_gateway_folder();

// Prints an error, and gives 2 for it.
int gateway_status(const Result<int>& status);

// Makes a command's `run` from a function that gives its exit status or an error.
template <Result<int> (*Body)(const Arguments&)>
int reporting(const Arguments& arguments) {
  return gateway_status(Body(arguments));
}

}  // namespace policyc::gateway
