// Who may sign what: trust.json in the home. Each change must be logged, so changes are made by
// evidence/trust_changes.h.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/units.h"
#include "runtime/home/home.h"

namespace policyc {

inline constexpr Size trust_size_limit = mebibytes(16);

struct TrustedKey {
  std::string name;  // only a reminder: the file that it came from
  std::string pem;
  std::vector<std::string> roles;
  std::optional<Timestamp> revoked{};

  bool operator==(const TrustedKey&) const = default;
};

struct TrustStore {
  std::map<std::string, TrustedKey> keys;  // by id
  std::vector<Digest> revoked_bundles;

  bool operator==(const TrustStore&) const = default;
};

// A missing file trusts nobody.
Result<TrustStore> read_trust(const Home& home);
// Would this key's signature count toward `required`? A gateway signs for itself, so its role is no
// person's.
Result<> check_may_approve(const TrustStore& trust, const std::string& key_id,
                           const std::map<std::string, std::uint64_t>& required);
// The file's text.
std::string encode_trust(const TrustStore& store);

}  // namespace policyc
