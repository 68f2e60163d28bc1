// Owners of OpenSSL's objects, and what both ends of TLS share.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc::net {

struct OpenSslRelease {
  void operator()(SSL* session) const;
  void operator()(SSL_CTX* context) const;
  void operator()(X509* certificate) const;
  void operator()(EVP_PKEY* key) const;
  void operator()(BIO* channel) const;
};
template <typename T>
using Owned = std::unique_ptr<T, OpenSslRelease>;

// For TLS 1.2 or later. It has read no configuration, and trusts nobody.
Result<Owned<SSL_CTX>> make_tls_context();
// "what: " and OpenSSL's latest error.
Failure fail_openssl(std::string_view what);

// As ALPN writes it.
inline constexpr std::string_view only_protocol = "\x08http/1.1";

inline const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace policyc::net
