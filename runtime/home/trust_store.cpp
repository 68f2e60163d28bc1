#include "runtime/home/trust_store.h"

#include <cerrno>
#include <cstdint>

#include "runtime/base/file.h"
#include "runtime/base/json_fields.h"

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

std::string encode_trust(const TrustStore& store) { return pretty_json(encode(store)); }

}  // namespace policyc
