#include "runtime/evidence/trust_changes.h"

#include <fcntl.h>

#include <algorithm>
#include <tuple>

#include "runtime/base/file_lock.h"
#include "runtime/base/json_fields.h"
#include "runtime/evidence/expected_records.h"
#include "runtime/evidence/log.h"
#include "runtime/home/host_settings.h"
#include "runtime/home/trust_store.h"

namespace policyc::evidence {
namespace {

// Once there is a lock, `audit` expects a record of each entry. A store that was copied into this
// home has entries and no lock.
Result<> record_copied_entries(const Home& home) {
  if (path_exists(home.trust_lock())) return {};
  Json::Array entries = trust_entries(home);
  if (entries.empty()) return {};
  return record_event(home, Event::trust, Json::Object{{"found", std::move(entries)}});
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

  static Result<LockedTrust> open(const Home& home) {
    Fd lock = TRY(open_file(home.trust_lock(), O_RDWR | O_CREAT, 0600));
    TRY(lock_file(lock.get()));
    return LockedTrust{std::move(lock), TRY(read_trust(home))};
  }

  // Unlike a grant, a revocation must hold even if the log is broken.
  static Result<LockedTrust> open_to_revoke(const Home& home) {
    std::ignore = record_copied_entries(home);
    return open(home);
  }

  [[nodiscard]] Result<> save(const Home& home) const {
    return replace_file_durably(home.trust(), encode_trust(store), 0600);
  }

  [[nodiscard]] Result<> save_revocation(const Home& home, Json change) const {
    TRY(save(home));
    return within("it is revoked, but that is not recorded",
                  record_event(home, Event::trust, std::move(change)));
  }
};

}  // namespace

Result<> trust_key(const Home& home, const PublicKey& key, const std::string& name,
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
  TRY(record_event(home, Event::trust, Json::Object{{"add", key.id()}, {"roles", encode(roles)}}));
  return trust.save(home);
}

Result<> set_roles(const Home& home, const PublicKey& key, const std::string& name,
                   const std::vector<std::string>& roles) {
  for (const auto& role : roles) TRY(check_role_name(role));
  TRY(record_copied_entries(home));
  LockedTrust trust = TRY(LockedTrust::open(home));
  const auto [entry, is_new] = trust.store.keys.try_emplace(key.id(), name, key.pem());
  if (!is_new && entry->second.roles == roles) return {};
  entry->second.roles = roles;
  TRY(record_event(home, Event::trust,
                   Json::Object{{"add", key.id()}, {"only_roles", encode(roles)}}));
  return trust.save(home);
}

Result<> revoke_any_key(const Home& home, const PublicKey& key) {
  LockedTrust trust = TRY(LockedTrust::open_to_revoke(home));
  const auto [entry, is_new] = trust.store.keys.try_emplace(key.id(), "revoked", key.pem());
  if (entry->second.revoked) return {};
  entry->second.revoked = current_time();
  Json::Object change{{"revoke", key.id()}};
  if (is_new) change["add"] = key.id();
  return trust.save_revocation(home, std::move(change));
}

Result<std::string> revoke_key(const Home& home, std::string_view id) {
  TRY(whole_key_id(TRY(read_trust(home)), id));
  LockedTrust trust = TRY(LockedTrust::open_to_revoke(home));
  std::string whole_id = TRY(whole_key_id(trust.store, id));
  TrustedKey& key = trust.store.keys.at(whole_id);
  if (!key.revoked) key.revoked = current_time();
  TRY(trust.save_revocation(home, Json::Object{{"revoke", whole_id}}));
  return whole_id;
}

Result<> revoke_bundle(const Home& home, const Digest& bundle) {
  LockedTrust trust = TRY(LockedTrust::open_to_revoke(home));
  auto& revoked = trust.store.revoked_bundles;
  if (std::ranges::find(revoked, bundle) == revoked.end()) revoked.push_back(bundle);
  return trust.save_revocation(home, Json::Object{{"revoke_bundle", to_string(bundle)}});
}

}  // namespace policyc::evidence
