#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/cli/stop_signals.h"
#include "runtime/gateway/mcp/server.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::gateway {
namespace {

Result<int> run_mcp(const Arguments& arguments) {
  const GatewayConfig config = TRY(read_gateway_config(TRY(config_path_of(arguments))));
  if (!arguments.has("--caller") && config.callers.size() != 1)
    return fail("{} has {}; choose one with --caller", config.path,
                count_of(config.callers.size(), "caller"));
  const Fd stop = TRY(watch_for_stop_signals());
  TRY(mcp::serve(config, arguments.get("--caller"), stop.get()));
  return 0;
}

}  // namespace

Command mcp_command() {
  return {.name = "mcp",
          .summary = "Speaks the Model Context Protocol on standard input and output.",
          .example = "policygate mcp --caller agent",
          .options = {config_option(),
                      {"--caller", Arity::optional, "NAME",
                       "The caller to act as, if the configuration has several"}},
          .run = reporting<run_mcp>};
}

}  // namespace policyc::gateway
