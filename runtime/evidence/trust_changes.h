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
// `id` may be the first 8 or more digits. Returns the whole id. A revocation is for ever.
Result<std::string> revoke_key(const Home& home, std::string_view id);
Result<> revoke_bundle(const Home& home, const Digest& bundle);

}  // namespace policyc::evidence
