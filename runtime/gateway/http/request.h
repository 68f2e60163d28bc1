// Reads one request. Everything that its head can show is checked before its body is read, so a
// stranger never makes the gateway hold more than a head.
#pragma once

#include "runtime/gateway/http/routes.h"
#include "runtime/net/parser.h"
#include "runtime/net/stream.h"

namespace policyc::gateway {

// For a head or a TLS handshake, and for each pause in a body or a response.
inline constexpr Duration patience = seconds(5);
// For a whole body or response, unless it is a file.
inline constexpr Duration transfer_time = seconds(60);

// A file has that time, and a second more for each 64KiB, with no pause of `file_patience`.
inline constexpr Duration file_patience = seconds(30);
inline Duration time_for_file(Size size) {
  return transfer_time + seconds(static_cast<std::int64_t>(size.bytes / kibibytes(64).bytes));
}

template <typename T = void>
using OrRefusal = std::expected<T, Response>;

OrRefusal<> read_head(net::Stream& stream, net::MessageParser& parser);
// What holds for every route. Gives the target's path and query. `user` is the peer's, on a Unix
// socket.
OrRefusal<std::string> check_head(const net::Head& head, std::optional<uid_t> user, bool is_tls);
OrRefusal<Call> admit(const Gateway& gateway, const net::Head& head, const std::string& target,
                      std::optional<uid_t> user);

// Only the connection's task may use it.
class BodyPieces {
 public:
  BodyPieces(net::Stream& stream, net::MessageParser& parser, bool is_file)
      : stream_(stream), parser_(parser), is_file_(is_file) {}

  // Empty at the end, and valid until the next call. The client is told to continue by the first.
  OrRefusal<std::string_view> next();

 private:
  net::Stream& stream_;
  net::MessageParser& parser_;
  bool is_file_;
  std::optional<Instant> started_;
  Size received_;
};

OrRefusal<> read_body(net::Stream& stream, net::MessageParser& parser, Size limit,
                      ReceivedBody& body);

}  // namespace policyc::gateway
