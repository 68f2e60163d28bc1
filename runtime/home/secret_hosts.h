// An entry of a secret's `hosts` in host.json: where the secret may be sent.
#pragma once

#include "runtime/format/broker_rules.h"

namespace policyc {

struct SecretHost {
  Protocol protocol = Protocol::https;
  std::string host;  // or a pattern
  std::uint32_t port = 0;

  [[nodiscard]] bool covers(const SecretHost& other) const;
};

// "HOST[:PORT]" is HTTPS. Plain HTTP shows the secret to the path, so it must be asked for: by
// "http://" before that, or by port 80. The host is not checked.
Result<SecretHost> parse_secret_host(std::string_view entry);
// The shortest entry that says it.
std::string to_string(const SecretHost& place);

}  // namespace policyc
