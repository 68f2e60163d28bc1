// Every granted name resolves to the broker's own address, so that is where a job connects:
//
//   look up example.com        → the resolver answers 127.0.77.1, if a `network` block names it
//   connect to 127.0.77.1:443  → a listener accepts, and a task runs `serve_connection`
//   connect to 127.0.77.1:22   → the kernel refuses, and the broker sees the reset and records it
//
// The broker does not listen on ports that no block grants, since that would take them from the
// job's own servers.
#include "runtime/broker/listeners.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <functional>

#include "runtime/broker/connection.h"
#include "runtime/broker/dns/resolver.h"
#include "runtime/net/event_loop.h"
#include "runtime/rules/network/address.h"

namespace policyc::broker {
namespace {

constexpr unsigned refusals_in_a_turn = 256;

// The kernel's own packets have no options.
struct Refusal {
  iphdr ip;
  tcphdr tcp;
};

// A refusal is a reset from the broker's address with the sequence number 0 (RFC 9293, 3.10.7.1).
Result<> keep_only_refusals(int socket) {
  std::uint32_t address = 0;
  std::memcpy(&address, TRY(parse_address(broker_address)).bytes.data(), sizeof address);
  std::array<sock_filter, 8> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(Refusal, ip.saddr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(address), 0, 5),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(Refusal, tcp.th_flags)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(Refusal, tcp.th_seq)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, sizeof(Refusal)),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  const sock_fprog program{steps.size(), steps.data()};
  if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0)
    return fail_errno("cannot watch the closed ports");
  // Whatever came before the filter is of no interest.
  for (char byte = 0; recv(socket, &byte, 1, MSG_DONTWAIT) >= 0;) continue;
  return {};
}

void record_refusals(Reporter& reporter, net::Watched& socket) {
  for (unsigned count = 1;; ++count) {
    Refusal refusal{};
    if (recv(socket.get(), &refusal, sizeof refusal, 0) < 0) {
      socket.wait(net::Readiness::readable);
      continue;
    }
    reporter.turned_away({.rule = "default",
                          .detail = fmt::format("no `network` block grants port {}; the broker "
                                                "passes only HTTP/1.1",
                                                ntohs(refusal.tcp.th_sport))},
                         "ECONNREFUSED");
    if (count % refusals_in_a_turn == 0) net::give_way();
  }
}

// `socket` is a raw one for TCP, in the job's network.
Result<> watch_closed_ports(Reporter& reporter, Fd socket) {
  TRY(keep_only_refusals(socket.get()));
  return net::start_task([&reporter, watched = std::make_shared<net::Watched>(std::move(socket))] {
    record_refusals(reporter, *watched);
  });
}

constexpr Duration full_pause{20};

std::size_t open_connections = 0;

// Nothing here asks another resolver.
std::optional<Address> look_up_name(JobContext& job, const DnsQuestion& question) {
  NetworkDecision decision{.kind = DecisionKind::name, .host = question.name, .rule = "default"};
  if (!is_granted_name(job.rules, question.name)) {
    decision.detail = "no `network` block names it";
    job.reporter.decided(0, decision);
    return std::nullopt;
  }
  decision.allowed = true;
  for (const NetworkRule& network : job.rules.networks) {
    if (host_covers(network.host, question.name)) decision.rule = network.rule;
  }
  if (question.wants_ipv4) job.reporter.decided(0, decision);
  return parse_address(broker_address).value();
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

Result<> start_listener(JobContext& job, std::string_view role, Fd socket) {
  if (role == "closed_ports") return watch_closed_ports(job.reporter, std::move(socket));
  const std::uint32_t port = TRY(port_of(socket.get()));
  const auto listener = std::make_shared<net::Watched>(std::move(socket));
  const NameLookup look_up = std::bind_front(look_up_name, std::ref(job));
  if (role == "dns_udp")
    return net::start_task([listener, look_up] { answer_dns_datagrams(*listener, look_up); });
  std::function<void(Fd)> serve;
  if (role == "dns_tcp") {
    serve = [look_up](Fd client) { std::ignore = answer_dns_stream(std::move(client), look_up); };
  } else if (role == "http") {
    serve = [&job, port](Fd client) { serve_connection(job, std::move(client), port); };
  } else {
    return fail("a listener has an unknown role");
  }
  return net::start_task([listener, serve] { accept_clients(*listener, serve); });
}

}  // namespace policyc::broker
