#include "runtime/sandbox/channel.h"

#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/base/packet.h"

namespace policyc::sandbox {
namespace {

constexpr std::size_t text_limit = 4096;

using Header = std::array<int, 2>;  // the signal and its value

Result<> transmit(int socket, Signal signal, int value, std::string_view text, int descriptor) {
  const Header header{static_cast<int>(signal), value};
  std::string bytes(reinterpret_cast<const char*>(header.data()), sizeof header);
  bytes += text.substr(0, text_limit);
  auto sent = send_packet(socket, bytes, descriptor);
  // If the other side has ended, the next `receive` gives its reason.
  if (sent || sent.error().system_code == EPIPE || sent.error().system_code == ECONNRESET)
    return {};
  return within("cannot reach the sandbox", std::move(sent));
}

}  // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  auto [one, other] = TRY(make_packet_sockets());
  return std::pair{Channel(std::move(one)), Channel(std::move(other))};
}

Result<> Channel::send(Signal signal, int value, std::string_view text) const {
  return transmit(socket_.get(), signal, value, text, -1);
}

Result<> Channel::send_descriptor(Signal signal, int descriptor, int value,
                                  std::string_view text) const {
  return transmit(socket_.get(), signal, value, text, descriptor);
}

Result<Message> Channel::receive() const {
  Header header{};
  auto packet = TRY(receive_packet(socket_.get(), sizeof header + text_limit));
  if (!packet || packet->bytes.size() < sizeof header) {
    return Failure(Error{"the sandbox ended while it was being set up", EPIPE});
  }
  std::memcpy(header.data(), packet->bytes.data(), sizeof header);
  Message message{static_cast<Signal>(header[0]), header[1], packet->bytes.substr(sizeof header),
                  std::move(packet->descriptor)};
  if (message.signal == Signal::failed) return Failure(Error{message.text, message.value});
  return message;
}

Result<Message> Channel::expect(Signal signal) const {
  Message message = TRY(receive());
  if (message.signal != signal) return fail("the sandbox sent a message out of turn");
  return message;
}

}  // namespace policyc::sandbox
