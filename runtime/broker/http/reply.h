// What a client is told in answer to one request.
#pragma once

#include "runtime/broker/http/wire.h"

namespace policyc::broker {

// What becomes of the client's connection. An aborted one ends so that no client takes it for
// whole.
enum class ConnectionAction : std::uint8_t { keep_alive, close, abort };

class Reply {
 public:
  Reply(net::Stream& client, const net::MessageParser& request)
      : client_(client), request_(request) {}

  // A 1xx, which is not for a client of HTTP/1.0.
  Result<> send_interim(const net::Head& head);
  // `head` has no framing among its fields.
  Result<> send_head(const net::Head& head, bool has_body);
  Result<> send_piece(std::string_view piece);
  Result<> send_end(const net::Fields& trailers);
  [[nodiscard]] ConnectionAction connection_action() const;

  // Gives the broker's own answer, or if another has begun, breaks that off.
  ConnectionAction fail_with(unsigned status, std::string_view text);
  ConnectionAction break_off();

 private:
  net::Stream& client_;
  const net::MessageParser& request_;
  bool has_begun_ = false;
  bool is_chunked_ = false;
  bool keeps_alive_ = false;
};

// An answer of the broker's own.
Result<> send_notice(net::Stream& to, unsigned status, std::string_view text,
                     std::string_view method, bool keeps_alive);

}  // namespace policyc::broker
