#include "runtime/home/trust_store.h"

#include <cerrno>
#include <cstdint>

#include "runtime/base/file.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"

namespace policyc {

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

Result<TrustStore> parse_trust(std::string_view text) {
  const Json json = TRY(parse_json(text));
  TRY(check_format(json, trust_format));
  return decode<TrustStore>(json);
}

}  // namespace

Result<TrustStore> read_trust(const Home& home) {
  const auto text = read_file(home.trust(), trust_size_limit);
  if (!text && text.error().system_code == ENOENT) return TrustStore{};
  if (!text) return Failure(text.error());
  return within(home.trust(), parse_trust(*text));
}

Result<> check_may_approve(const TrustStore& trust, const std::string& key_id,
                           const std::map<std::string, std::uint64_t>& required) {
  std::vector<std::string> roles;
  for (const auto& [role, count] : required) {
    if (role != "gateway") roles.push_back(role);
  }
  const auto key = trust.keys.find(key_id);
  if (key != trust.keys.end() && key->second.revoked)
    return fail("the host has revoked key {}", key_id.substr(0, 16));
  if (key != trust.keys.end() &&
      std::ranges::find_first_of(roles, key->second.roles) != roles.end())
    return {};
  return with_advice(fail("the host does not trust key {} in the role {}", key_id.substr(0, 16),
                          join(roles, " or ")),
                     "its operator can run `policyrun trust add KEY.pub --role ROLE`");
}

std::string encode_trust(const TrustStore& store) { return pretty_json(encode(store)); }

}  // namespace policyc
