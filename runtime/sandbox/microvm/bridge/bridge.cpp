#include "runtime/sandbox/microvm/bridge/bridge.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace policyc::sandbox {
namespace {

constexpr Tunnel::Terms bridge_terms{file_message_limit, 4UL << 20};

template <typename Address>
Fd start_connecting(const Address& address, int family, bool is_udp) {
  Fd opened(socket(family, (is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!is_udp) setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (connect(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno != EINPROGRESS)
    opened.reset();
  return opened;
}

Fd connection_to(const Listener& listener) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(listener.port)};
  if (inet_pton(AF_INET, listener.address.c_str(), &v4.sin_addr) == 1)
    return start_connecting(v4, AF_INET, listener.is_udp);
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(listener.port)};
  if (inet_pton(AF_INET6, listener.address.c_str(), &v6.sin6_addr) != 1) return {};
  return start_connecting(v6, AF_INET6, listener.is_udp);
}

}  // namespace

Bridge::Bridge(Fd link, Fd root, GuestSetup setup)
    : setup_(std::move(setup)),
      files_(std::move(root)),
      tunnel_(std::move(link), bridge_terms, std::bind_front(&Bridge::take, this)) {}

Result<> Bridge::serve(std::map<std::uint32_t, Fd> lanes) {
  standard_input_ = std::move(lanes[STDIN_FILENO]);
  for (std::uint32_t lane = STDOUT_FILENO; lane < first_connection_lane; ++lane) {
    TRY(tunnel_.attach(
        lane, {std::move(lanes[lane]), lane < call_lane ? LaneKind::sink : LaneKind::packets}));
  }
  tunnel_.send(TunnelFrame::setup, 0, encode_setup(setup_));
  while (!tunnel_.is_drained(control_lane)) TRY(tunnel_.turn({}, -1));
  return {};
}

Result<> Bridge::take(TunnelFrame kind, std::uint32_t number, std::string_view bytes) {
  switch (kind) {
    case TunnelFrame::file:
      if (const std::string reply = files_.answer(bytes); !reply.empty())
        tunnel_.send(kind, 0, reply);
      return {};
    case TunnelFrame::clock: {
      timespec now{};
      clock_gettime(CLOCK_REALTIME, &now);
      tunnel_.send(kind, 0, bytes_of(now));
      return {};
    }
    case TunnelFrame::started:
      if (!standard_input_) return fail("the guest started twice");
      return tunnel_.attach(STDIN_FILENO, {std::move(standard_input_), LaneKind::source});
    case TunnelFrame::connect:
      return connect(number, bytes);
    default:
      return fail("the guest sent a frame of an unknown kind");
  }
}

// The guest chooses among the listeners, and never names an address.
Result<> Bridge::connect(std::uint32_t lane, std::string_view index) {
  const auto chosen = value_in<std::uint32_t>(index);
  if (!chosen || *chosen >= setup_.listeners.size() || lane < first_connection_lane)
    return fail("the guest asked for a listener that is not there");
  const Listener& listener = setup_.listeners[*chosen];
  Fd socket = connection_to(listener);
  const LaneKind kind = listener.is_udp ? LaneKind::packets : LaneKind::stream;
  if (!socket || !tunnel_.attach(lane, {std::move(socket), kind})) tunnel_.reset(lane);
  return {};
}

}  // namespace policyc::sandbox
