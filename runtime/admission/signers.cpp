#include "runtime/admission/signers.h"

#include <algorithm>
#include <set>

#include "runtime/base/text.h"

namespace policyc::admission {
namespace {

// Each trial hashes the whole message, and its arithmetic costs as much as hashing 32KiB more.
constexpr Size search_allowance = mebibytes(512);
constexpr Size trial_overhead = kibibytes(32);
constexpr std::size_t ed25519_signature_size = 64;

class SignerSearch {
 public:
  SignerSearch(const Envelope& envelope, const TrustStore& trust, std::string_view what)
      : message_(signed_bytes(envelope)), trust_(trust), what_(what) {}

  Result<> add(const Signature& signature) {
    const auto named = trust_.keys.find(signature.key_id);
    const bool names_a_key = named != trust_.keys.end();
    if (names_a_key && TRY(take_if_signed(signature, named->first, named->second))) return {};
    const std::string short_id = shortened_id(signature.key_id);
    for (const auto& [id, trusted] : trust_.keys) {
      if (signature.bytes.size() != ed25519_signature_size) break;
      if (id == signature.key_id) continue;
      spent_.bytes += message_.size() + trial_overhead.bytes;
      if (spent_ > search_allowance) {
        ignore("there are too many keys to try for a signature; give it its key's id as `keyid`");
        break;
      }
      if (TRY(take_if_signed(signature, id, trusted))) return {};
    }
    if (names_a_key) {
      ignore(fmt::format("the {} differs from what key {} signed: its signature does not verify",
                         what_, short_id));
    } else if (short_id.empty()) {
      ignore("no trusted key verifies a signature that has no `keyid`");
    } else {
      ignore(fmt::format("key {} is not trusted here (`policyrun trust add`)", short_id));
    }
    return {};
  }

  Signatures found;

 private:
  static std::string shortened_id(const std::string& id) { return printable(id.substr(0, 16)); }

  Result<bool> take_if_signed(const Signature& signature, const std::string& id,
                              const TrustedKey& trusted) {
    const PublicKey key = TRY(parse_public_key(trusted.pem));
    if (key.id() != id || !key.verifies(message_, signature.bytes)) return false;
    if (trusted.revoked) {
      ignore(fmt::format("key {} is revoked", shortened_id(id)));
    } else {
      found.roles_by_key[id] = trusted.roles;
    }
    return true;
  }

  void ignore(std::string why) {
    if (std::ranges::count(found.ignored, why) == 0) found.ignored.push_back(std::move(why));
  }

  std::string message_;
  const TrustStore& trust_;
  std::string_view what_;
  Size spent_;
};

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

Result<> check_publishers(const Envelope& bundle, const TrustStore& trust,
                          const HostSettings& settings) {
  TRY(fill_roles(TRY(check_signatures(bundle, trust, "bundle")), roles_to_publish(settings),
                 "bundle"));
  return {};
}

}  // namespace

Result<Signatures> check_signatures(const Envelope& envelope, const TrustStore& trust,
                                    std::string_view what) {
  SignerSearch search(envelope, trust, what);
  for (const Signature& signature : envelope.signatures) TRY(search.add(signature));
  return std::move(search.found);
}

Result<std::vector<Signer>> fill_roles(const Signatures& signatures, const RequiredRoles& required,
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

RequiredRoles roles_to_publish(const HostSettings& settings) {
  RequiredRoles required;
  for (const std::string& role : settings.bundle_roles) ++required[role];
  return required;
}

Result<> check_not_revoked(const TrustStore& trust, const Digest& bundle) {
  if (std::ranges::count(trust.revoked_bundles, bundle) == 0) return {};
  return fail("the bundle {} is revoked", to_string(bundle));
}

Result<> check_not_revoked(const TrustStore& trust, const std::vector<Signer>& signers) {
  for (const Signer& signer : signers) {
    const auto key = trust.keys.find(signer.key_id);
    if (key != trust.keys.end() && key->second.revoked)
      return fail("key {} is revoked", signer.key_id.substr(0, 16));
  }
  return {};
}

Result<> check_published(const Envelope& bundle, const TrustStore& trust,
                         const HostSettings& settings) {
  if (!check_not_revoked(trust, digest_of(bundle.payload))) return fail("the bundle is revoked");
  Result<> checked = check_publishers(bundle, trust, settings);
  if (checked) return {};
  TrustStore unrevoked = trust;
  for (auto& [id, key] : unrevoked.keys) key.revoked.reset();
  if (check_publishers(bundle, unrevoked, settings))
    checked.error().kind = ErrorKind::signer_revoked;
  return checked;
}

}  // namespace policyc::admission
