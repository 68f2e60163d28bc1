// One request on a connection of its own. It follows no redirect, and uses no proxy.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/base/command_line.h"
#include "runtime/base/json.h"
#include "runtime/base/units.h"
#include "runtime/gateway/remote/endpoint.h"
#include "runtime/net/head.h"
#include "runtime/net/openssl.h"

namespace policyc::gateway {

struct HttpRequest {
  std::string method = "GET";
  std::string path{};  // it follows the endpoint's own
  net::Fields fields{};
  std::string json{};
  Duration patience = seconds(60);  // for each wait
  // Is told the socket while that is open, and then -1. Another thread may shut it down.
  std::function<void(int)> on_socket{};

  // In place of `json`. It gives the body's next bytes, which are empty at the end.
  std::function<Result<std::string_view>()> body{};
  // Is called before the first byte of the request is sent.
  std::function<void()> on_sending{};
  // Is called before any of the answer's body, and an error ends the call.
  std::function<Result<>(const net::Head&)> on_head{};
  // With TLS, `patience` then ends with the handshake, and this is asked during each later wait.
  std::function<bool()> keeps_waiting{};
};

using BodySink = std::function<Result<>(const net::Head& head, std::string_view piece)>;

// Any thread may use it. SIGPIPE must not end the process.
struct HttpClient {
  Endpoint endpoint;
  std::optional<std::string> ca_file{};  // in place of the system's certificates
  std::string token{};
  // In place of checking a certificate.
  std::function<net::Owned<SSL>()> make_tls_session{};

  // Gives the response's head, once its whole body has gone to `sink`.
  [[nodiscard]] Result<net::Head> call(const HttpRequest& request, const BodySink& sink) const;
  // Fails unless the status is 200, with the gateway's own message if there is one.
  [[nodiscard]] Result<std::string> fetch(const HttpRequest& request, Size limit) const;
};

// --token-file and --ca, for a command that calls a gateway.
Option token_file_option();
Option ca_option();
// Without --token-file, the token is $POLICYGATE_TOKEN, or else there is none.
Result<HttpClient> gateway_client(const std::string& address, const Arguments& arguments);

}  // namespace policyc::gateway
