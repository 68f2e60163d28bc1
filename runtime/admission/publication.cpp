#include "runtime/admission/publication.h"

#include <algorithm>
#include <cerrno>

#include "runtime/admission/signers.h"

namespace policyc::admission {
namespace {

Result<> check_signers(const Envelope& bundle, const TrustStore& trust,
                       const HostSettings& settings) {
  std::map<std::string, std::uint64_t> required;
  for (const std::string& role : settings.bundle_roles) ++required[role];
  TRY(fill_roles(TRY(check_signatures(bundle, trust, "bundle")), required, "bundle"));
  return {};
}

}  // namespace

Result<> check_published(const Envelope& bundle, const TrustStore& trust,
                         const HostSettings& settings) {
  if (std::ranges::count(trust.revoked_bundles, digest_of(bundle.payload)) > 0)
    return fail("the bundle is revoked");
  Result<> checked = check_signers(bundle, trust, settings);
  if (checked) return {};
  TrustStore unrevoked = trust;
  for (auto& [id, key] : unrevoked.keys) key.revoked.reset();
  if (check_signers(bundle, unrevoked, settings)) checked.error().system_code = EKEYREVOKED;
  return checked;
}

}  // namespace policyc::admission
