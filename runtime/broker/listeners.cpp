#include "runtime/broker/listeners.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "runtime/broker/closed_ports.h"
#include "runtime/broker/connection.h"
#include "runtime/broker/dns.h"

namespace policyc::broker {
namespace {

constexpr Duration full_pause{20};
constexpr Duration question_patience = seconds(10);

std::size_t open_connections = 0;

// Nothing here asks another resolver.
std::optional<std::string> answer_question(Services& services, std::string_view packet) {
  const auto question = parse_dns_question(packet);
  if (!question) return std::nullopt;
  NetworkDecision decision{.kind = DecisionKind::name, .host = question->name, .rule = "default"};
  if (!is_granted_name(services.rules, question->name)) {
    decision.detail = "no `network` block names it";
    services.reporter.decided(0, decision);
    return dns_answer(*question, std::nullopt);
  }
  decision.allowed = true;
  for (const NetworkRule& network : services.rules.networks) {
    if (host_covers(network.host, question->name)) decision.rule = network.rule;
  }
  if (question->wants_ipv4) services.reporter.decided(0, decision);
  return dns_answer(*question, parse_address(broker_address).value());
}

void answer_datagrams(Services& services, net::Watched& socket) {
  std::array<char, 1500> packet{};
  while (true) {
    sockaddr_in peer{};
    socklen_t peer_size = sizeof peer;
    auto* const from = reinterpret_cast<sockaddr*>(&peer);
    const ssize_t size = recvfrom(socket.get(), packet.data(), packet.size(), 0, from, &peer_size);
    if (size < 0) {
      socket.wait(net::Readiness::readable);
      continue;
    }
    const std::string_view asked(packet.data(), static_cast<std::size_t>(size));
    if (const auto answer = answer_question(services, asked))
      sendto(socket.get(), answer->data(), answer->size(), 0, from, peer_size);
    net::give_way();
  }
}

// Over TCP, each message follows its length in two bytes.
Result<> answer_stream(Services& services, Fd socket) {
  net::Stream client(std::move(socket));
  const auto await = [&](std::size_t size) -> Result<std::string_view> {
    while (client.buffered().size() < size) {
      if (!TRY(client.fill())) return fail("the connection is over");
    }
    const std::string_view bytes = client.buffered().substr(0, size);
    client.consume(size);
    return bytes;
  };
  while (true) {
    client.limit_time(net::from_now(question_patience));
    const unsigned char* length = net::as_bytes(TRY(await(2)));
    const auto answer = answer_question(services, TRY(await(length[0] * 256UL + length[1])));
    if (!answer) return {};
    TRY(client.write(
        std::string{static_cast<char>(answer->size() >> 8), static_cast<char>(answer->size())} +
        *answer));
    TRY(client.flush());
  }
}

void accept_clients(net::Watched& listener, const std::function<void(Fd)>& serve) {
  while (true) {
    while (open_connections >= connection_limit) net::pause_for(full_pause);
    Fd client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) {
      if (errno == EAGAIN) {
        listener.wait(net::Readiness::readable);
      } else {
        net::pause_for(full_pause);
      }
      continue;
    }
    const auto work = [&serve, client = std::make_shared<Fd>(std::move(client))] {
      serve(std::move(*client));
      --open_connections;
    };
    if (net::start_task(work)) ++open_connections;
    net::give_way();
  }
}

Result<std::uint32_t> port_of(int socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0)
    return fail_errno("cannot read a listener's port");
  return ntohs(address.sin_port);
}

}  // namespace

Result<> start_listener(Services& services, std::string_view role, Fd socket) {
  if (role == "closed_ports") return watch_closed_ports(services.reporter, std::move(socket));
  const std::uint32_t port = TRY(port_of(socket.get()));
  const auto listener = std::make_shared<net::Watched>(std::move(socket));
  if (role == "dns_udp")
    return net::start_task([&services, listener] { answer_datagrams(services, *listener); });
  std::function<void(Fd)> serve;
  if (role == "dns_tcp") {
    serve = [&services](Fd client) { std::ignore = answer_stream(services, std::move(client)); };
  } else if (role == "http") {
    serve = [&services, port](Fd client) { serve_connection(services, std::move(client), port); };
  } else {
    return fail("a listener has an unknown role");
  }
  return net::start_task([listener, serve] { accept_clients(*listener, serve); });
}

}  // namespace policyc::broker
