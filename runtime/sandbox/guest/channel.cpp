#include "runtime/sandbox/guest/channel.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <tuple>

namespace policyc::sandbox {
namespace {

using Header = std::array<int, 2>;  // the kind and the value
constexpr int failed_kind = 0;

Failure failure_in(const Message<int>& message) {
  const std::size_t end = message.text.find('\0');
  return Failure(Error{.message = message.text.substr(0, end),
                       .system_code = message.value,
                       .remedy = end == std::string::npos ? "" : message.text.substr(end + 1)});
}

}  // namespace

std::string encode_message(int kind, int value, std::string_view text) {
  return std::string(bytes_of(Header{kind, value})).append(text.substr(0, message_text_limit));
}

Result<> send_message(int socket, int kind, int value, std::string_view text, int descriptor) {
  auto sent = send_packet(socket, encode_message(kind, value, text), descriptor);
  if (sent || sent.error().system_code == EPIPE || sent.error().system_code == ECONNRESET)
    return {};
  return within("cannot reach the sandbox", std::move(sent));
}

void send_failure(int socket, const Error& error) {
  std::ignore =
      send_message(socket, failed_kind, error.system_code, error.message + '\0' + error.remedy, -1);
}

Result<Message<int>> receive_message(int socket) {
  Header header{};
  auto packet = TRY(receive_packet(socket, sizeof header + message_text_limit));
  if (!packet || packet->bytes.size() < sizeof header)
    return Failure(Error{"the sandbox ended while it was being set up", EPIPE});
  std::memcpy(header.data(), packet->bytes.data(), sizeof header);
  Message<int> message{header[0], header[1], packet->bytes.substr(sizeof header),
                       std::move(packet->descriptor)};
  if (message.kind == failed_kind) return failure_in(message);
  return message;
}

}  // namespace policyc::sandbox
