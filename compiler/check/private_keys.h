// Telling a private key from code that only looks for one.
#pragma once

#include <string>

namespace policyc::compiler {

// Knows PEM, OpenSSH, PGP, PuTTY, age and JWK text anywhere in `bytes`, also inside string literals
// or base64, and files in DER, PKCS#12, Java key store and binary PGP form.
bool holds_private_key(const std::string& bytes);

}  // namespace policyc::compiler
