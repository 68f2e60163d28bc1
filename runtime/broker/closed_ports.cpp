#include "runtime/broker/closed_ports.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "runtime/rules/network/address.h"
#include "runtime/net/event_loop.h"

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

}  // namespace

Result<> watch_closed_ports(Reporter& reporter, Fd socket) {
  TRY(keep_only_refusals(socket.get()));
  return net::start_task([&reporter, watched = std::make_shared<net::Watched>(std::move(socket))] {
    record_refusals(reporter, *watched);
  });
}

}  // namespace policyc::broker
