// The commands that run a gateway: `mcp` and `serve`.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include <malloc.h>
#include <array>
#include <thread>
#include "runtime/base/console.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/core/cluster.h"
#include "runtime/gateway/http/server.h"
#include "runtime/gateway/mcp/server.h"
#include "runtime/gateway/store/event_log.h"
#include "runtime/gateway/store/warnings.h"
#include "runtime/rules/network/address.h"

namespace policyc::gateway {
namespace {

// It stays open, since a second signal may come at any time.
int signal_pipe = -1;

void note_signal(int number) {
  const int saved = errno;
  const auto byte = static_cast<char>(number);
  if (number != SIGPIPE) std::ignore = write(signal_pipe, &byte, 1);
  errno = saved;
}

bool is_ignored(int number) {
  struct sigaction action{};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// Gets a byte for each SIGTERM, SIGINT or SIGHUP. From now on, a write to a closed pipe only fails.
// It uses a handler, because a program that is started could inherit a blocked or ignored signal.
Result<Fd> watch_for_signals(bool hangup_stops) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return fail_errno("cannot make a pipe");
  signal_pipe = ends[1];
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = note_signal;
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) {
    if (number == SIGHUP && hangup_stops && is_ignored(number)) continue;  // under nohup
    sigaction(number, &action, nullptr);
    sigaddset(&handled, number);
  }
  pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
  return Fd(ends[0]);
}

// A signal that interrupts one of the server's fibres may never be handled under ThreadSanitizer,
// so a thread that does nothing else takes them. It comes before any other thread, and they inherit
// the mask.
void take_signals_on_own_thread() {
  std::thread([] {
    while (true) pause();
  }).detach();
  sigset_t taken;
  sigemptyset(&taken);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&taken, number);
  pthread_sigmask(SIG_BLOCK, &taken, nullptr);
}

Result<int> run_mcp_for(const std::string& address, const Arguments& arguments) {
  if (arguments.has("--config") || arguments.has("--caller"))
    return fail(
        "--connect takes no --config or --caller: the gateway knows you by your token or user");
  const HttpClient gateway = TRY(gateway_client(address, arguments));
  const Fd stop = TRY(watch_for_signals(true));
  TRY(mcp::serve_for(gateway, stop.get()));
  return 0;
}

Result<int> run_mcp(const Arguments& arguments) {
  if (const auto address = arguments.find("--connect")) return run_mcp_for(*address, arguments);
  if (arguments.has("--token-file") || arguments.has("--ca"))
    return fail("--token-file and --ca need --connect");
  const GatewayConfig config = TRY(read_gateway_config(TRY(config_path_of(arguments))));
  if (!arguments.has("--caller") && config.callers.size() != 1)
    return fail("{} has {}; choose one with --caller", config.path,
                count_of(config.callers.size(), "caller"));
  const Fd stop = TRY(watch_for_signals(true));
  TRY(mcp::serve(config, arguments.get("--caller"), stop.get()));
  return 0;
}

// It refuses everybody until the gateway has read the members' secret.
Result<Listener> listen_for_members(const std::string& given, const cluster::Settings& settings) {
  const Address address = TRY(within("--member-address", parse_address(given)));
  if (address.bytes == Address{}.bytes)
    return fail("--member-address must be one at which the other members reach this one");
  const std::string host = address.is_v6 ? "[" + to_string(address) + "]" : to_string(address);
  Listener listener =
      TRY(listen_on_port(fmt::format("{}:{}", host, settings.port), TRY(net::make_tls_context())));
  listener.is_for_members = true;
  return listener;
}

Result<std::vector<Listener>> open_listeners(const Arguments& arguments,
                                             const GatewayConfig& config) {
  std::vector<Listener> listeners;
  if (const auto address = arguments.find("--listen")) {
    net::Owned<SSL_CTX> tls;
    if (config.tls) tls = TRY(load_tls_identity(config.tls->certificate, config.tls->key));
    listeners.push_back(TRY(listen_on_port(*address, std::move(tls))));
  }
  if (config.cluster)
    listeners.push_back(
        TRY(listen_for_members(arguments.get("--member-address"), *config.cluster)));
  if (const auto path = arguments.find("--socket"))
    listeners.push_back(TRY(listen_on_socket_file(*path)));
  return listeners;
}

// A gateway that was killed while it started a process leaves its sockets open in that process for
// a moment, so an address that is taken is waited for.
Result<std::vector<Listener>> await_listeners(const Arguments& arguments,
                                              const GatewayConfig& config) {
  Result<std::vector<Listener>> listeners;
  wait_until(seconds(3), [&] {
    listeners = open_listeners(arguments, config);
    if (listeners) return true;
    struct stat status{};
    const bool has_socket_file =
        lstat(arguments.get("--socket").c_str(), &status) == 0 && S_ISSOCK(status.st_mode);
    return !has_socket_file && listeners.error().system_code != EADDRINUSE;
  });
  return listeners;
}

// Whoever starts a gateway reads its first line to learn that it is ready, and where.
Result<std::unique_ptr<Gateway>> open_and_announce(const std::string& config_path,
                                                   std::vector<Listener>& listeners) {
  const DeferredWarnings deferred;
  const auto members = std::ranges::find(listeners, true, &Listener::is_for_members);
  std::optional<std::string> member_address;
  if (members != listeners.end()) member_address = TRY(parse_endpoint(members->name)).authority;
  auto gateway = TRY(Gateway::open(config_path, member_address));
  if (member_address.has_value() != (gateway->cluster() != nullptr))
    return fail("{} has changed meanwhile", config_path);
  if (member_address) members->tls = TRY(gateway->cluster()->link.server_context());
  for (const Listener& listener : listeners) {
    if (!listener.is_for_members)
      print_err(fmt::format("policygate: listening on {}\n", printable(listener.name)));
  }
  return gateway;
}

Result<int> serve(const Arguments& arguments) {
  if (!arguments.has("--socket") && !arguments.has("--listen"))
    return fail("give --socket PATH, --listen HOST:PORT or both");
  const Fd signals = TRY(watch_for_signals(false));
  take_signals_on_own_thread();
  // Left to itself, malloc raises this as it goes, and then keeps each thread's largest body.
  mallopt(M_MMAP_THRESHOLD, 512 * 1024);
  const EventLog log;
  const std::string path = TRY(config_path_of(arguments));
  const GatewayConfig config = TRY(read_gateway_config(path));
  const auto monitor = arguments.find("--monitor");
  TRY(check_monitor(config, monitor));
  if (config.cluster.has_value() != arguments.has("--member-address"))
    return fail("--member-address and `cluster` in the configuration each need the other");
  // Opening the gateway may start queued jobs, which a failure to listen would then interrupt.
  auto listeners = TRY(await_listeners(arguments, config));
  const auto gateway = open_and_announce(path, listeners);
  if (!gateway) {
    remove_socket_files(listeners);
    return Failure(gateway.error());
  }
  log_event("started");
  TRY(serve_http(**gateway, monitor, std::move(listeners), signals.get()));
  return 0;
}

}  // namespace

Command mcp_command() {
  return {.name = "mcp",
          .summary = "Speaks the Model Context Protocol on standard input and output.",
          .example = "policygate mcp --caller agent",
          .options = {config_option(),
                      {"--caller", Arity::optional, "NAME",
                       "The caller to act as, if the configuration has several"},
                      {"--connect", Arity::optional, "ADDRESS",
                       "Use the gateway that serves there, and run none"},
                      token_file_option(),
                      ca_option()},
          .run = reporting<run_mcp>};
}

Command serve_command() {
  return {.name = "serve",
          .summary = "Offer the gateway as HTTP and JSON.",
          .example = "policygate serve --socket gateway.sock",
          .options = {config_option(),
                      {"--socket", Arity::optional, "PATH", "Listen on this Unix socket"},
                      {"--listen", Arity::optional, "HOST:PORT",
                       "Listen on this TCP port: loopback, unless TLS is configured"},
                      {"--member-address", Arity::optional, "IP",
                       "In a cluster, where the other members reach this one"},
                      {"--monitor", Arity::optional, "CALLER",
                       "Let this caller read /metrics, which counts all tenants"}},
          .run = reporting<serve>};
}

}  // namespace policyc::gateway
