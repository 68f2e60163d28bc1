// Typed messages on a packet socket. Each has a kind, a number, a short text and at most one
// descriptor. `Kind` is an enum whose first value is `failed`, which carries an Error.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/packet.h"

namespace policyc::sandbox {

inline constexpr std::size_t message_text_limit = 4096;  // a longer text is cut

template <typename Kind>
struct Message {
  Kind kind{};
  int value = 0;
  std::string text{};
  Fd descriptor{};
};

// A plain struct as a message's text. Both ends are from one build.
template <typename T>
std::string_view bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename T>
std::optional<T> value_in(std::string_view bytes) {
  if (bytes.size() != sizeof(T)) return std::nullopt;
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string encode_message(int kind, int value, std::string_view text);
Result<> send_message(int socket, int kind, int value, std::string_view text, int descriptor);
void send_failure(int socket, const Error& error);
Result<Message<int>> receive_message(int socket);

template <typename Kind>
class Channel {
 public:
  static_assert(static_cast<int>(Kind::failed) == 0);

  explicit Channel(Fd socket = {}) : socket_(std::move(socket)) {}
  static Result<std::pair<Channel, Channel>> make_pair() {
    auto [one, other] = TRY(make_packet_sockets());
    return std::pair{Channel(std::move(one)), Channel(std::move(other))};
  }

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  // If the other side has ended these succeed, and the next `receive` gives its reason.
  [[nodiscard]] Result<> send(Kind kind, int value = 0, std::string_view text = "") const {
    return send_descriptor(kind, -1, value, text);
  }
  [[nodiscard]] Result<> send_descriptor(Kind kind, int descriptor, int value = 0,
                                         std::string_view text = "") const {
    return send_message(socket_.get(), static_cast<int>(kind), value, text, descriptor);
  }
  void send_failure(const Error& error) const { sandbox::send_failure(socket_.get(), error); }

  // A `failed` message is an error. So is the other side's end, with the system code EPIPE.
  [[nodiscard]] Result<Message<Kind>> receive() const {
    auto [kind, value, text, descriptor] = TRY(receive_message(socket_.get()));
    return Message<Kind>{static_cast<Kind>(kind), value, std::move(text), std::move(descriptor)};
  }
  [[nodiscard]] Result<Message<Kind>> expect(Kind kind) const {
    Message<Kind> message = TRY(receive());
    if (message.kind != kind) return fail("the sandbox sent a message out of turn");
    return message;
  }

 private:
  Fd socket_;
};

}  // namespace policyc::sandbox
