// Reads one request. Everything that its head can show is checked before its body is read, so a
// stranger never makes the gateway hold more than a head.
#pragma once

#include "runtime/gateway/http/routes.h"
#include "runtime/net/parser.h"
#include "runtime/net/stream.h"

namespace policyc::gateway {

// For a head or a TLS handshake, and for each pause in a body or a response.
inline constexpr Duration patience = seconds(5);
// For a whole body or response.
inline constexpr Duration transfer_time = seconds(60);

template <typename T = void>
using OrRefusal = std::expected<T, Response>;

OrRefusal<> read_head(net::Stream& stream, net::MessageParser& parser);
// `user` is the peer's, on a Unix socket.
OrRefusal<Call> admit(const Gateway& gateway, const net::Head& head, std::optional<uid_t> user,
                      bool is_tls);
OrRefusal<std::string> read_body(net::Stream& stream, net::MessageParser& parser, Size limit);

}  // namespace policyc::gateway
