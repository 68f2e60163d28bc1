// SHA-256 of bytes that come in pieces.
#pragma once

#include <openssl/sha.h>

#include "runtime/base/digest.h"

namespace policyc {

// The EVP interface that replaces SHA256_* would add 4 MB to a static program.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
class Hasher {
 public:
  Hasher() { SHA256_Init(&state_); }
  void add(std::string_view bytes) { SHA256_Update(&state_, bytes.data(), bytes.size()); }
  Digest finish() {
    Digest digest;
    SHA256_Final(digest.bytes.data(), &state_);
    return digest;
  }

 private:
  SHA256_CTX state_{};
};
#pragma GCC diagnostic pop

}  // namespace policyc
