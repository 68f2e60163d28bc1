// Whether an envelope's signatures fill the roles that are required.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"
#include "runtime/home/host_settings.h"
#include "runtime/home/trust_store.h"

namespace policyc::admission {

// How many signatures each role needs.
using RequiredRoles = std::map<std::string, std::uint64_t>;

struct Signatures {
  std::map<std::string, std::vector<std::string>> roles_by_key;  // valid, trusted and not revoked
  std::vector<std::string> ignored;                              // why, for each of the others
};

// A signature counts for the key that verifies it. Its `keyid` only says which key to try first.
// `what` is "bundle" or "request".
Result<Signatures> check_signatures(const Envelope& envelope, const TrustStore& trust,
                                    std::string_view what);

// Gives each place to a different key: one key counts once, whatever roles it has.
Result<std::vector<Signer>> fill_roles(const Signatures& signatures, const RequiredRoles& required,
                                       std::string_view what);

RequiredRoles roles_to_publish(const HostSettings& settings);

Result<> check_not_revoked(const TrustStore& trust, const Digest& bundle);
Result<> check_not_revoked(const TrustStore& trust, const std::vector<Signer>& signers);

// Whether this host would admit a bundle, asked before there is any request for it. An error's kind
// is `signer_revoked` if a key that signed it is revoked and the rest do not suffice.
Result<> check_published(const Envelope& bundle, const TrustStore& trust,
                         const HostSettings& settings);

}  // namespace policyc::admission
