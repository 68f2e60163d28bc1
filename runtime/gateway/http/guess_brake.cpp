#include "runtime/gateway/http/guess_brake.h"

#include <netdb.h>
#include <sys/socket.h>
#include <algorithm>
#include <array>

namespace policyc::gateway {
namespace {

constexpr Duration delay_per_guess{50};
constexpr Duration longest_guess_delay = seconds(3);
constexpr Duration guess_memory = seconds(60);
constexpr std::size_t remembered_peer_limit = 4096;

}  // namespace

Instant GuessBrake::note_wrong_token(const std::string& peer) {
  const Instant now = monotonic_time();
  std::erase_if(by_peer_, [&](const auto& it) { return now > it.second.last + guess_memory; });
  if (by_peer_.size() >= remembered_peer_limit && !by_peer_.contains(peer))
    return now + longest_guess_delay;
  Guesses& guesses = by_peer_[peer];
  guesses = {guesses.count + 1, now};
  return now + std::min(guesses.count * delay_per_guess, longest_guess_delay);
}

std::string peer_name(int socket, std::optional<uid_t> user) {
  if (user) return "user " + std::to_string(*user);
  sockaddr_storage address{};
  socklen_t length = sizeof address;
  auto* peer = reinterpret_cast<sockaddr*>(&address);
  std::array<char, NI_MAXHOST> host{};
  const bool is_known =
      getpeername(socket, peer, &length) == 0 &&
      getnameinfo(peer, length, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0;
  return is_known ? host.data() : "unknown";
}

}  // namespace policyc::gateway
