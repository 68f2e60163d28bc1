// `provision`: makes a home say what some files say, for a gateway that is set up by configuration.
#include <algorithm>

#include "runtime/base/console.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"
#include "runtime/evidence/trust_changes.h"
#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/core/offer.h"
#include "runtime/home/host_settings.h"
#include "runtime/home/trust_store.h"

namespace policyc::gateway {

struct WantedKey {
  std::string public_key;
  std::vector<std::string> roles;
  bool is_revoked = false;
  PublicKey parsed{};
};

struct WantedTrust {
  std::map<std::string, WantedKey> keys;  // by name
  std::vector<Digest> revoked_bundles;
};

void describe(auto& field, WantedKey& key) {
  field("public_key", key.public_key);
  field("roles", key.roles);
  field.optional("revoked", key.is_revoked);
}

void describe(auto& field, WantedTrust& trust) {
  field("keys", trust.keys);
  field.optional("revoked_bundles", trust.revoked_bundles);
}

namespace {

Result<WantedTrust> read_wanted_trust(const std::string& path) {
  WantedTrust wanted =
      TRY(decode_text<WantedTrust>(from_saved_text(TRY(read_file(path, trust_size_limit)))));
  std::map<std::string, std::string> names;  // by id
  for (auto& [name, key] : wanted.keys) {
    const std::string place = "keys." + shortened(name, 80);
    key.parsed = TRY(within(place, parse_public_key(key.public_key)));
    for (const std::string& role : key.roles) TRY(within(place, check_role_name(role)));
    if (const auto [other, is_new] = names.emplace(key.parsed.id(), name); !is_new)
      return fail("{} is the same key as `{}`; list it once, with all its roles", place,
                  shortened(other->second, 80));
  }
  return wanted;
}

// What takes trust away comes first, in case a later step fails.
Result<> apply_trust(const Home& home, const WantedTrust& wanted, const PublicKey& own_key) {
  std::set<std::string> listed{own_key.id()};
  for (const auto& [name, key] : wanted.keys) {
    listed.insert(key.parsed.id());
    if (key.is_revoked) TRY(evidence::revoke_any_key(home, key.parsed));
  }
  const TrustStore before = TRY(read_trust(home));
  for (const Digest& bundle : wanted.revoked_bundles) {
    if (std::ranges::count(before.revoked_bundles, bundle) == 0)
      TRY(evidence::revoke_bundle(home, bundle));
  }
  for (const auto& [id, key] : before.keys) {
    if (!listed.contains(id))
      TRY(evidence::set_roles(home, TRY(parse_public_key(key.pem)), key.name, {}));
  }
  for (const auto& [name, key] : wanted.keys) {
    const auto known = before.keys.find(key.parsed.id());
    if (!key.is_revoked && known != before.keys.end() && known->second.revoked)
      print_error("policygate", fmt::format("the key `{}` was revoked, and stays so", name));
    TRY(evidence::set_roles(home, key.parsed, name, key.roles));
  }
  return evidence::set_roles(home, own_key, "gateway", {gateway_role});
}

Result<int> provision(const Arguments& arguments) {
  const std::string trust_file = arguments.get("--trust");
  const WantedTrust wanted = TRY(within(trust_file, read_wanted_trust(trust_file)));
  const auto settings_file = arguments.find("--host-settings");
  const std::string settings =
      settings_file ? TRY(read_file(*settings_file, mebibytes(1))) : "{}\n";
  const Home home = TRY(Home::open(arguments.get("--home")));
  TRY(within(settings_file.value_or(""), parse_host_settings(home, from_saved_text(settings))));
  const std::string key_file = home.private_key("gateway");
  const PrivateKey key = TRY(path_exists(key_file) ? read_private_key(key_file)
                                                   : create_key_pair(home.key_stem("gateway")));
  TRY(apply_trust(home, wanted, key.public_key()));
  if (read_file(home.settings(), mebibytes(1)).value_or("") != settings)
    TRY(replace_file_durably(home.settings(), settings, 0600));
  print_out(fmt::format("provisioned {}, whose host key is {}\n", printable(home.path()),
                        TRY(home.read_public_key()).id()));
  return 0;
}

}  // namespace

Command provision_command() {
  return {.name = "provision",
          .summary = "Make a home and a gateway's key, and set its trust and settings from files",
          .example = "policygate provision --home home --trust keys.json",
          .options = {{"--home", Arity::required, "DIR", "It is made if it is missing"},
                      {"--trust", Arity::required, "FILE",
                       "The keys and their roles. Any other key loses its roles"},
                      {"--host-settings", Arity::optional, "FILE",
                       "It replaces host.json; by default, with no settings"}},
          .run = reporting<provision>};
}

}  // namespace policyc::gateway
