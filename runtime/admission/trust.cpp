#include "runtime/admission/trust.h"

#include <fcntl.h>

#include <cerrno>
#include <tuple>

#include "runtime/home/host_settings.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/traces.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/file_lock.h"

namespace policyc::admission {

void describe(auto& field, TrustedKey& key) {
  field("name", key.name);
  field("pem", key.pem);
  field("roles", key.roles);
  field.optional("revoked", key.revoked);
}

constexpr std::int64_t trust_format = 1;

void describe(auto& field, TrustStore& store) {
  std::int64_t format = trust_format;
  field("format", format);
  field("keys", store.keys);
  field("revoked_bundles", store.revoked_bundles);
}

namespace {

std::string trust_path(const std::string& home) { return home + "/trust.json"; }

Result<TrustStore> parse_trust(std::string_view text) {
  const Json json = TRY(parse_json(text));
  TRY(check_format(json, trust_format));
  return decode<TrustStore>(json);
}

std::string lock_path(const std::string& home) { return home + "/trust.lock"; }

// Once there is a lock, `audit` expects a record of each entry. A store that was copied into this
// home has entries and no lock.
Result<> record_copied_entries(const std::string& home) {
  if (path_exists(lock_path(home))) return {};
  Json::Array entries = evidence::trust_entries(home);
  if (entries.empty()) return {};
  return evidence::record_event(home, evidence::Event::trust, Json::Object{{"found", std::move(entries)}});
}

Result<> check_key_not_revoked(const TrustStore& store, const PublicKey& key) {
  const auto known = store.keys.find(key.id());
  if (known == store.keys.end() || !known->second.revoked) return {};
  return fail("this key was revoked at {}; make a new one", to_string(*known->second.revoked));
}

Result<std::string> whole_key_id(const TrustStore& store, std::string_view id) {
  const auto matches = [id](const auto& entry) { return entry.first.starts_with(id); };
  if (id.size() < 8 || std::ranges::count_if(store.keys, matches) != 1) {
    return fail(
        "`{}` is not the id of one trusted key, nor its first 8 or more digits; see "
        "`policyrun trust list`",
        id);
  }
  return std::ranges::find_if(store.keys, matches)->first;
}

// The store, with other writers kept out while this lives.
struct LockedTrust {
  Fd lock;
  TrustStore store;

  static Result<LockedTrust> open(const std::string& home) {
    Fd lock = TRY(open_file(lock_path(home), O_RDWR | O_CREAT, 0600));
    TRY(lock_file(lock.get()));
    return LockedTrust{std::move(lock), TRY(read_trust(home))};
  }

  // Unlike a grant, a revocation must hold even if the log is broken.
  static Result<LockedTrust> open_to_revoke(const std::string& home) {
    std::ignore = record_copied_entries(home);
    return open(home);
  }

  [[nodiscard]] Result<> save(const std::string& home) const {
    return replace_file_durably(trust_path(home), pretty_json(encode(store)), 0600);
  }

  [[nodiscard]] Result<> save_revocation(const std::string& home, Json change) const {
    TRY(save(home));
    return within("it is revoked, but that is not recorded",
                  evidence::record_event(home, evidence::Event::trust, std::move(change)));
  }
};

}  // namespace

Result<TrustStore> read_trust(const std::string& home) {
  const auto text = read_file(trust_path(home), mebibytes(16));
  if (!text && text.error().system_code == ENOENT) return TrustStore{};
  if (!text) return Failure(text.error());
  return within(trust_path(home), parse_trust(*text));
}

Result<> check_not_revoked(const TrustStore& trust, const Receipt& receipt) {
  for (const Digest& bundle : trust.revoked_bundles) {
    if (bundle == receipt.bundle_digest) return fail("the bundle {} is revoked", to_string(bundle));
  }
  for (const auto* signers : {&receipt.bundle_signers, &receipt.approvers}) {
    for (const Signer& signer : *signers) {
      const auto key = trust.keys.find(signer.key_id);
      if (key != trust.keys.end() && key->second.revoked)
        return fail("key {} is revoked", signer.key_id.substr(0, 16));
    }
  }
  return {};
}

Result<> trust_key(const std::string& home, const PublicKey& key, const std::string& name,
                   const std::vector<std::string>& roles) {
  // Checked before the lock is made too, so that a refusal changes no file.
  for (const auto& role : roles) TRY(check_role_name(role));
  TRY(check_key_not_revoked(TRY(read_trust(home)), key));
  TRY(record_copied_entries(home));
  LockedTrust trust = TRY(LockedTrust::open(home));
  TRY(check_key_not_revoked(trust.store, key));
  TrustedKey& entry = trust.store.keys.try_emplace(key.id(), name, key.pem()).first->second;
  for (const auto& role : roles) {
    if (std::ranges::find(entry.roles, role) == entry.roles.end()) entry.roles.push_back(role);
  }
  TRY(evidence::record_event(home, evidence::Event::trust, Json::Object{{"add", key.id()}, {"roles", encode(roles)}}));
  return trust.save(home);
}

Result<std::string> revoke_key(const std::string& home, std::string_view id) {
  TRY(whole_key_id(TRY(read_trust(home)), id));
  LockedTrust trust = TRY(LockedTrust::open_to_revoke(home));
  std::string whole_id = TRY(whole_key_id(trust.store, id));
  TrustedKey& key = trust.store.keys.at(whole_id);
  if (!key.revoked) key.revoked = current_time();
  TRY(trust.save_revocation(home, Json::Object{{"revoke", whole_id}}));
  return whole_id;
}

Result<> revoke_bundle(const std::string& home, const Digest& bundle) {
  LockedTrust trust = TRY(LockedTrust::open_to_revoke(home));
  auto& revoked = trust.store.revoked_bundles;
  if (std::ranges::find(revoked, bundle) == revoked.end()) revoked.push_back(bundle);
  return trust.save_revocation(home, Json::Object{{"revoke_bundle", to_string(bundle)}});
}

}  // namespace policyc::admission
