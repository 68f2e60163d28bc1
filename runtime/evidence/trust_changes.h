// Changes to the trust store. Each is durable, and recorded in the evidence log.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/format/keys.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

Result<> trust_key(const Home& home, const PublicKey& key, const std::string& name,
                   const std::vector<std::string>& roles);
// Gives the key these roles and no others, which may be none.
Result<> set_roles(const Home& home, const PublicKey& key, const std::string& name,
                   const std::vector<std::string>& roles);

// `id` may be the first 8 or more digits. Returns the whole id. A revocation is for ever.
Result<std::string> revoke_key(const Home& home, std::string_view id);
// The store need not have the key yet.
Result<> revoke_any_key(const Home& home, const PublicKey& key);

Result<> revoke_bundle(const Home& home, const Digest& bundle);

}  // namespace policyc::evidence
