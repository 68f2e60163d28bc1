#include "runtime/sandbox/linux/loopback.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace policyc::sandbox {

Result<> bring_up_loopback() {
  const Fd probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback{.ifr_ifrn = {"lo"}};
  loopback.ifr_flags = IFF_UP;
  if (!probe || ioctl(probe.get(), SIOCSIFFLAGS, &loopback) != 0)
    return fail_errno("cannot bring up loopback");
  return {};
}

Result<Fd> open_listener(const Listener& listener) {
  if (listener.port == 0) {
    Fd raw(socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP));
    if (!raw) return fail_errno("cannot watch the job's loopback");
    return raw;
  }
  constexpr int backlog = 1024;
  sockaddr_in place{.sin_family = AF_INET, .sin_port = htons(listener.port)};
  Fd opened(socket(AF_INET, (listener.is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0));
  if (!opened || inet_pton(AF_INET, listener.address.c_str(), &place.sin_addr) != 1 ||
      bind(opened.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place) != 0 ||
      (!listener.is_udp && listen(opened.get(), backlog) != 0)) {
    return fail_errno("cannot listen on {}:{} in the job", listener.address, listener.port);
  }
  return opened;
}

}  // namespace policyc::sandbox
