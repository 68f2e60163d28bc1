// Where a job's request is going. A client can say so up to four times, and all must agree.
#pragma once

#include "runtime/net/head.h"
#include "runtime/rules/network/url.h"

namespace policyc::broker {

// How a connection reached the broker.
struct ConnectionInfo {
  std::uint32_t port = 0;                    // the listener's, or CONNECT's
  std::optional<std::string> tunnel_host{};  // CONNECT's
  bool is_tls = false;
  std::optional<std::string> server_name{};  // from the TLS handshake
};

Result<Url> destination_of(const net::Head& request, const ConnectionInfo& info);
// Only its host and port mean anything.
Result<Url> tunnel_destination_of(const net::Head& connect, const ConnectionInfo& info);

// Nothing if the response is not a redirect.
Result<std::optional<std::string>> location_of(const net::Head& response);
// Some clients leave the dot segments of a whole URL in their next request, which would be refused.
std::string location_to_forward(std::string_view location, const Url& resolved);
// What clients send next.
std::string_view method_after_redirect(std::string_view method, unsigned status);

// "https://example.com:443"
std::string origin_of(const Url& url);

}  // namespace policyc::broker
