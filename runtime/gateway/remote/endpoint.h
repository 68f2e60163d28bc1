// Where an HTTP server is.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc::gateway {

struct Endpoint {
  std::string socket_file{};  // or else the next four
  bool has_tls = false;
  std::string host{};  // with no brackets
  std::string port{};
  std::string authority = "localhost";
  std::string path{};  // empty, or from its first "/" on
};

// "unix:PATH", "https://HOST[:PORT][/PATH]", or the same with "http" for loopback. An error does
// not quote the address, which may hold a secret.
Result<Endpoint> parse_endpoint(std::string_view address);

}  // namespace policyc::gateway
