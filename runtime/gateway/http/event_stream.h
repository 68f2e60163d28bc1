// A response of server-sent events: `output` any number of times, and then `result` or `error`.
#pragma once

#include <optional>
#include "runtime/gateway/core/live_output.h"
#include "runtime/gateway/http/response.h"
#include "runtime/net/stream.h"

namespace policyc::gateway {

// MCP's are all `message`. E2B's streams have a framing of their own, and are sent as bytes.
// Only the connection's task may use it. Its methods give false once the client has gone.
class EventStream {
 public:
  // Without chunks, which HTTP/1.0 lacks, closing the connection ends the body.
  EventStream(net::Stream& stream, bool is_chunked) : stream_(stream), is_chunked_(is_chunked) {}

  // Until then, a refusal can still be an ordinary response with its own status.
  [[nodiscard]] bool has_begun() const { return has_begun_; }
  bool send(const Printed& printed);
  bool send_message(const Json& message);
  bool send_bytes(std::string_view type, std::string_view bytes);
  bool end_with(const Response& response);

 private:
  bool write(std::string_view text);
  bool flush();

  net::Stream& stream_;
  bool is_chunked_;
  bool has_begun_ = false;
  bool has_messages_ = false;
  std::optional<std::string_view> bytes_type_;
  Instant last_sent_ = monotonic_time();
};

}  // namespace policyc::gateway
