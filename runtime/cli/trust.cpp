#include "runtime/base/console.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/cli/commands.h"
#include "runtime/evidence/trust_changes.h"
#include "runtime/home/trust_store.h"

namespace policyc {
namespace {

Result<int> add_key(const Arguments& arguments) {
  const std::string path = arguments.get("KEY.pub");
  const PublicKey key = TRY(read_public_key(path));
  const auto roles = arguments.all("--role");
  TRY(evidence::trust_key(TRY(home_of(arguments)), key, base_name(path), roles));
  print_out(fmt::format("trusted {} as {}\n", key.id(), join(roles, ", ")));
  return 0;
}

Result<int> list_keys(const Arguments& arguments) {
  const TrustStore store = TRY(read_trust(TRY(home_of(arguments))));
  for (const auto& [id, key] : store.keys) {
    const std::string standing =
        key.revoked ? "revoked " + to_string(*key.revoked) : join(key.roles, ",");
    print_out(printable(fmt::format("{}  {}  {}", id, standing, key.name)) + "\n");
  }
  for (const Digest& bundle : store.revoked_bundles)
    print_out(to_string(bundle) + "  revoked bundle\n");
  if (store.keys.empty()) print_err("No key is trusted yet; see `policyrun trust add --help`.\n");
  return 0;
}

Result<int> revoke(const Arguments& arguments) {
  if (arguments.has("KEY_ID") == arguments.has("--bundle"))
    return fail("give either a KEY_ID or --bundle DIGEST");
  const Home home = TRY(home_of(arguments));
  if (const auto bundle = arguments.find("--bundle")) {
    TRY(evidence::revoke_bundle(home, TRY(parse_digest(*bundle))));
    print_out(fmt::format("revoked bundle {}\n", *bundle));
  } else {
    print_out(
        fmt::format("revoked key {}\n", TRY(evidence::revoke_key(home, arguments.get("KEY_ID")))));
  }
  return 0;
}

}  // namespace

Command trust_command() {
  return {.name = "trust",
          .summary = "Say who may sign bundles and requests",
          .example = "policyrun trust add release.pub --role publisher",
          .subcommands = {
              {.name = "add",
               .summary = "Trust a public key in a role",
               .example = "policyrun trust add release.pub --role publisher",
               .options = {{"KEY.pub", Arity::required, "", "An Ed25519 public key in PEM form"},
                           {"--role", Arity::at_least_one, "ROLE",
                            "`publisher`, `approver`, or any role that a policy requires"},
                           home_option()},
               .run = reporting<add_key>},
              {.name = "list",
               .summary = "List the keys and the revoked bundles",
               .example = "policyrun trust list",
               .options = {home_option()},
               .run = reporting<list_keys>},
              {.name = "revoke",
               .summary = "Refuse later jobs that rest on a key or a bundle",
               .example = "policyrun trust revoke 3f9a01c27be4",
               .options = {{"KEY_ID", Arity::optional, "", "Or its first 8 or more digits"},
                           {"--bundle", Arity::optional, "DIGEST", "A bundle's digest"},
                           home_option()},
               .run = reporting<revoke>}}};
}

}  // namespace policyc
