// The job's certificate authority. Its key exists only in this process's memory.
#pragma once

#include <map>
#include <string>

#include "runtime/base/units.h"
#include "runtime/net/openssl.h"

namespace policyc::broker {

class Authority {
 public:
  static Result<std::unique_ptr<Authority>> create(Duration lifetime);

  [[nodiscard]] const std::string& certificate_pem() const { return pem_; }
  // A server's session. It presents a certificate for the name that the client asks for, or else
  // for `host`, which must outlive the handshake.
  Result<net::Owned<SSL>> new_session(const std::string& host);

 private:
  Authority() = default;
  static int present_certificate(SSL* session, void* authority);
  Result<X509*> leaf_for(const std::string& host);

  Duration lifetime_{};
  net::Owned<SSL_CTX> context_;
  net::Owned<EVP_PKEY> key_;
  net::Owned<EVP_PKEY> leaf_key_;
  net::Owned<X509> certificate_;
  std::string pem_;
  std::map<std::string, net::Owned<X509>> leaves_;
};

}  // namespace policyc::broker
