#include <sys/signalfd.h>

#include <csignal>

#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/mcp/server.h"
#include "runtime/support/file.h"

namespace policyc {
namespace {

Result<Fd> watch_for_stop() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Fd stop(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!stop) return fail_errno("cannot watch for signals");
  return stop;
}

Result<int> run_mcp(const Arguments& arguments) {
  const std::string config_path = TRY(config_path_of(arguments));
  const Fd stop = TRY(watch_for_stop());
  const auto gateway = TRY(Gateway::open(config_path));
  const std::string name = arguments.get("--caller");
  const Caller* caller = gateway->caller_named(name);
  if (caller == nullptr && name.empty())
    return fail("{} has several callers; choose one with --caller", config_path);
  if (caller == nullptr) return fail("{} has no caller `{}`", config_path, name);
  TRY(mcp::serve(*gateway, *caller, stop.get()));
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

}  // namespace policyc
