// What a request is aimed at, however RFC 9112 lets a client spell that.
#pragma once

#include <optional>
#include <string>

#include "runtime/base/result.h"
#include "runtime/net/head.h"

namespace policyc::gateway {

struct Target {
  std::optional<std::string> authority{};  // HTTP/1.0 may name none
  bool needs_tls = false;
  std::string path_and_query{};  // or "*"; escapes of unreserved characters are decoded
};

Result<Target> read_target(const net::Head& request);

}  // namespace policyc::gateway
