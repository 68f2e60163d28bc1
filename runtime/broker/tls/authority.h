// The job's certificate authority. Its key exists only in this process's memory.
#pragma once

#include <map>
#include <string>

#include "runtime/http/openssl.h"
#include "runtime/support/units.h"

namespace policyc {

class Authority {
 public:
  static Result<std::unique_ptr<Authority>> create(Duration lifetime);

  [[nodiscard]] const std::string& certificate_pem() const { return pem_; }
  // A server's session. It presents a certificate for the name that the client asks for, or else
  // for `host`, which must outlive the handshake.
  Result<Owned<SSL>> new_session(const std::string& host);

 private:
  Authority() = default;
  static int present_certificate(SSL* session, void* authority);
  Result<X509*> leaf_for(const std::string& host);

  Duration lifetime_;
  Owned<SSL_CTX> context_;
  Owned<EVP_PKEY> key_;
  Owned<EVP_PKEY> leaf_key_;
  Owned<X509> certificate_;
  std::string pem_;
  std::map<std::string, Owned<X509>> leaves_;
};

}  // namespace policyc
