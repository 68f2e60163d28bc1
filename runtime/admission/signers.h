// Whether an envelope's signatures fill the roles that are required.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/admission/trust.h"
#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"

namespace policyc::admission {

struct Signatures {
  std::map<std::string, std::vector<std::string>> roles_by_key;  // valid, trusted and not revoked
  std::vector<std::string> ignored;                              // why, for each of the others
};

// A signature counts for the key that verifies it. Its `keyid` only says which key to try first.
// `what` is "bundle" or "request".
Result<Signatures> check_signatures(const Envelope& envelope, const TrustStore& trust,
                                    std::string_view what);

// Gives each place to a different key: one key counts once, whatever roles it has.
Result<std::vector<Signer>> fill_roles(const Signatures& signatures,
                                       const std::map<std::string, std::uint64_t>& required,
                                       std::string_view what);

}  // namespace policyc::admission
