#include "runtime/broker/connection.h"

#include <algorithm>

#include "runtime/broker/exchange.h"
#include "runtime/broker/http/destination.h"
#include "runtime/broker/wire.h"

namespace policyc {
namespace {

// For a handshake, or the head of the next request.
constexpr Duration idle_patience = seconds(120);
constexpr char tls_handshake_record = 0x16;

class Connection {
 public:
  Connection(Services& services, Fd socket, std::uint32_t port)
      : services_(services), client_(std::move(socket)), approach_{.port = port} {}

  void serve();

 private:
  Afterwards greet();
  Afterwards serve_request();
  Afterwards open_tunnel(const Head& request);
  Afterwards refuse(const Head& request, const std::string& why);
  void record_refusal(const std::string& method, const std::string& why);
  [[nodiscard]] std::string named_host() const;

  Services& services_;
  Stream client_;
  Approach approach_;
  KeptUpstream kept_;
  bool has_record_ = false;
};

void Connection::serve() {
  Afterwards next = greet();
  while (next == Afterwards::kept) next = serve_request();
  // Every tunnel is opened, since clients hide the body of a refused CONNECT. An attempt that
  // stops there is still an attempt.
  const std::string host = named_host();
  const auto covers = [&](const NetworkRule& rule) { return host_covers(rule.host, host); };
  if (!has_record_ && !host.empty() && std::ranges::none_of(services_.rules.networks, covers))
    record_refusal("CONNECT", fmt::format("no `network` block names {}", host));
  kept_ = {};
  if (next == Afterwards::closed) client_.close_gently();
}

Afterwards Connection::greet() {
  client_.limit_time(from_now(idle_patience));
  if (client_.buffered().empty() && !client_.fill().value_or(false)) return Afterwards::broken;
  if (client_.buffered().front() != tls_handshake_record) return Afterwards::kept;

  const std::string unnamed = approach_.tunnel_host.value_or(std::string(broker_address));
  auto session = services_.authority->new_session(unnamed);
  const Result<> started =
      session ? client_.start_tls(std::move(*session)) : Failure(session.error());
  approach_.is_tls = true;
  approach_.server_name = client_.server_name();
  if (started) return Afterwards::kept;
  record_refusal("", fmt::format("{}; a client must speak HTTP/1.1 and trust {}",
                                 started.error().message, job_authority_path));
  return Afterwards::broken;
}

Afterwards Connection::serve_request() {
  client_.limit_time(from_now(idle_patience));
  MessageParser request(MessageKind::request);
  const auto has_come = receive_head(client_, request);
  if (!has_come && has_come.error().system_code == 0)
    return refuse(request.head(), has_come.error().message);
  if (!has_come.value_or(false)) return Afterwards::closed;

  if (request.head().method == "CONNECT") return open_tunnel(request.head());
  const auto url = destination_of(request.head(), approach_);
  if (!url) return refuse(request.head(), url.error().message);
  has_record_ = true;
  return exchange(services_, client_, request, *url, kept_);
}

Afterwards Connection::open_tunnel(const Head& request) {
  const auto url = tunnel_destination_of(request, approach_);
  if (!url) return refuse(request, url.error().message);
  approach_ = {.port = url->port, .tunnel_host = url->host};
  has_record_ = false;
  if (!client_.write(response_head(200, "OK", {})) || !client_.flush()) return Afterwards::broken;
  return greet();
}

Afterwards Connection::refuse(const Head& request, const std::string& why) {
  record_refusal(request.method, why);
  std::ignore =
      send_notice(client_, 403, refusal_text(services_.reporter, why), request.method, false);
  return Afterwards::closed;
}

void Connection::record_refusal(const std::string& method, const std::string& why) {
  has_record_ = true;
  services_.reporter.decided(
      0, {.method = method, .host = named_host(), .rule = "default", .detail = why});
}

std::string Connection::named_host() const {
  if (approach_.tunnel_host) return *approach_.tunnel_host;
  const std::string name = approach_.server_name.value_or("");
  return parse_host(name).value_or(name);
}

}  // namespace

void serve_connection(Services& services, Fd socket, std::uint32_t port) {
  Connection(services, std::move(socket), port).serve();
}

}  // namespace policyc
