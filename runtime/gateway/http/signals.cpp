#include "runtime/gateway/http/signals.h"

#include <fcntl.h>
#include <unistd.h>
#include <csignal>

#include "runtime/gateway/store/event_log.h"
#include "runtime/gateway/store/warnings.h"
#include "runtime/net/event_loop.h"

namespace policyc::gateway {
namespace {

constexpr Duration drain_check_interval{20};

// A connection that is open keeps the certificate that it began with.
void reload(Gateway& gateway, const std::optional<std::string>& monitor,
            std::vector<Listener>& listeners) {
  const auto port = std::ranges::find_if(
      listeners, [](const Listener& it) { return it.socket_file.empty() && !it.is_for_members; });
  net::Owned<SSL_CTX> identity;
  const auto accept = [&](const GatewayConfig& config) -> Result<> {
    TRY(check_monitor(config, monitor));
    if (port == listeners.end()) return {};
    if (config.tls.has_value() != (port->tls != nullptr))
      return fail("turning `tls` on or off needs a restart");
    if (config.tls) identity = TRY(load_tls_identity(config.tls->certificate, config.tls->key));
    return {};
  };
  Result<> reloaded;
  net::run_off_thread([&] { reloaded = gateway.reload(accept); });
  if (!reloaded) {
    warn("the reload failed, and nothing has changed: " + reloaded.error().text());
    return log_event("reload_failed");
  }
  if (identity) port->tls = std::move(identity);
  log_event("reloaded");
}

}  // namespace

Result<> check_monitor(const GatewayConfig& config, const std::optional<std::string>& monitor) {
  if (!monitor || config.caller_named(*monitor) != nullptr) return {};
  return fail("--monitor: there is no caller `{}`", *monitor);
}

void obey_signals(Gateway& gateway, const std::optional<std::string>& monitor,
                  std::vector<Listener>& listeners, int signals) {
  net::Watched watched(Fd(fcntl(signals, F_DUPFD_CLOEXEC, 0)));
  std::optional<Instant> deadline;
  while (!deadline || (!gateway.drain() && monotonic_time() < *deadline)) {
    char number = 0;
    if (read(signals, &number, 1) != 1) {
      watched.wait(net::Readiness::readable,
                   deadline ? net::from_now(drain_check_interval) : net::never);
    } else if (number == SIGHUP) {
      reload(gateway, monitor, listeners);
    } else if (number == SIGTERM && !deadline) {
      deadline = net::from_now(gateway.config()->drain_for);
      gateway.drain();
      log_event("draining");
    } else {
      break;
    }
  }
  log_event("stopping");
}

}  // namespace policyc::gateway
