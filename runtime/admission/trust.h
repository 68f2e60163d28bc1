// Who may sign what: trust.json in the home.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/format/keys.h"
#include "runtime/format/receipt.h"

namespace policyc::admission {

struct TrustedKey {
  std::string name;  // only a reminder: the file that it came from
  std::string pem;
  std::vector<std::string> roles;
  std::optional<Timestamp> revoked{};
};

struct TrustStore {
  std::map<std::string, TrustedKey> keys;  // by id
  std::vector<Digest> revoked_bundles;
};

Result<TrustStore> read_trust(const std::string& home);
// Of the receipt's bundle and signers.
Result<> check_not_revoked(const TrustStore& trust, const Receipt& receipt);

// Each change is durable, and recorded in the evidence log.
Result<> trust_key(const std::string& home, const PublicKey& key, const std::string& name,
                   const std::vector<std::string>& roles);
// `id` may be the first 8 or more digits. Returns the whole id. A revocation is for ever.
Result<std::string> revoke_key(const std::string& home, std::string_view id);
Result<> revoke_bundle(const std::string& home, const Digest& bundle);

}  // namespace policyc::admission
