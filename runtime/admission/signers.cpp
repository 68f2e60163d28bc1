#include "runtime/admission/signers.h"

#include <algorithm>
#include <set>

#include "runtime/support/text.h"

namespace policyc {
namespace {

// Bipartite matching. With A (reviewer, owner) and B (reviewer) signing for one of each, giving A
// the reviewer's place first must not leave the owner's empty, so a seated key may be moved.
class Seating {
 public:
  explicit Seating(const Signatures& signatures) : signatures_(signatures) {}

  bool seat(const std::string& role) {
    std::set<std::string> asked;
    return seat(role, asked);
  }
  std::map<std::string, std::string> role_by_key;

 private:
  bool seat(const std::string& role, std::set<std::string>& asked) {
    for (const auto& [key, roles] : signatures_.roles_by_key) {
      if (std::ranges::find(roles, role) == roles.end() || !asked.insert(key).second) continue;
      const auto seated = role_by_key.find(key);
      if (seated == role_by_key.end() || seat(seated->second, asked)) {
        role_by_key[key] = role;
        return true;
      }
    }
    return false;
  }

  const Signatures& signatures_;
};

std::string remarks_on(const Signatures& signatures, const std::string& role) {
  std::string remarks;
  for (const auto& [key, roles] : signatures.roles_by_key) {
    if (std::ranges::find(roles, role) != roles.end()) continue;
    remarks += fmt::format("; key {} is trusted only as {}", key.substr(0, 16), join(roles, ", "));
  }
  for (const auto& why : signatures.ignored) remarks += "; " + why;
  return remarks;
}

}  // namespace

Result<Signatures> check_signatures(const Envelope& envelope, const TrustStore& trust,
                                    std::string_view what) {
  const std::string message = signed_bytes(envelope);
  Signatures signatures;
  for (const Signature& signature : envelope.signatures) {
    const std::string short_id = signature.key_id.substr(0, 16);
    const auto trusted = trust.keys.find(signature.key_id);
    if (trusted == trust.keys.end()) {
      signatures.ignored.push_back(
          fmt::format("key {} is not trusted here (`policyrun trust add`)", short_id));
    } else if (trusted->second.revoked) {
      signatures.ignored.push_back(fmt::format("key {} is revoked", short_id));
    } else {
      const PublicKey key = TRY(parse_public_key(trusted->second.pem));
      if (key.id() != signature.key_id || !key.verifies(message, signature.bytes)) {
        return fail("the {} differs from what key {} signed: its signature does not verify", what,
                    short_id);
      }
      signatures.roles_by_key[signature.key_id] = trusted->second.roles;
    }
  }
  return signatures;
}

Result<std::vector<Signer>> fill_roles(const Signatures& signatures,
                                       const std::map<std::string, std::uint64_t>& required,
                                       std::string_view what) {
  Seating seating(signatures);
  for (const auto& [role, wanted] : required) {
    for (std::uint64_t seated = 0; seated < wanted; ++seated) {
      if (seating.seat(role)) continue;
      return fail("the {} needs {} with the role `{}` and has {}{}{}", what,
                  count_of(wanted, "signature"), role, seated,
                  required.size() > 1 ? " (a key counts for one role only)" : "",
                  remarks_on(signatures, role));
    }
  }
  std::vector<Signer> signers;
  signers.reserve(seating.role_by_key.size());
  for (const auto& [key, role] : seating.role_by_key) signers.push_back({key, role});
  return signers;
}

}  // namespace policyc
