// Verification of the servers that the broker connects to.
#pragma once

#include <string>
#include <vector>

#include "runtime/net/openssl.h"

namespace policyc::broker {

// Parsing a system's whole bundle takes longer than most jobs, so a trusted certificate is parsed
// only when a server's chain names it.
class UpstreamTrust {
 public:
  explicit UpstreamTrust(std::string pem) : pem_(std::move(pem)) {}
  UpstreamTrust(const UpstreamTrust&) = delete;
  UpstreamTrust& operator=(const UpstreamTrust&) = delete;
  ~UpstreamTrust() = default;

  // A client's session, whose handshake fails unless the server proves to be `host`.
  Result<net::Owned<SSL>> new_session(const std::string& host);

 private:
  Result<> prepare();
  static int verify(X509_STORE_CTX* verification, void* trust);
  bool load_those_holding(std::string_view bytes);

  struct Anchor {
    std::string der;
    bool is_loaded = false;
  };

  std::string pem_;
  std::vector<Anchor> anchors_;
  net::Owned<SSL_CTX> context_;
};

}  // namespace policyc::broker
