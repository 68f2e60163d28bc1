#include "runtime/admission/secret_grants.h"

#include <algorithm>

#include "runtime/support/text.h"

namespace policyc {
namespace {

Result<> check_grant(const SecretSettings& secret, const std::vector<std::string>& hosts,
                     const Receipt& receipt) {
  for (const std::string& host : hosts) {
    const auto covers = [&](const std::string& allowed) { return host_covers(allowed, host); };
    if (std::ranges::any_of(secret.hosts, covers)) continue;
    return fail("the policy sends it to {}, but its `hosts` in host.json are {}", host,
                join(secret.hosts, ", "));
  }
  if (receipt.self_approved && !secret.self_approved) {
    return fail(
        "it is not for self-approved jobs; use build, request and approve, or set its "
        "`self_approved` in host.json");
  }
  const auto is_listed = [&](const Signer& signer) {
    return std::ranges::count(*secret.publishers, signer.key_id) != 0;
  };
  if (secret.publishers && std::ranges::none_of(receipt.bundle_signers, is_listed))
    return fail("the bundle was not published by one of its `publishers` in host.json");
  return {};
}

}  // namespace

Result<> check_secret_grants(const HostSettings& settings, const BrokerRules& rules,
                             const Receipt& receipt) {
  for (const SecretRule& rule : rules.secrets) {
    const std::vector<std::string> hosts = hosts_given(rules, rule.name);
    if (hosts.empty()) continue;
    const auto secret = settings.secrets.find(rule.name);
    if (secret == settings.secrets.end())
      return fail("the policy uses the secret `{}`, which `secrets` in host.json lacks", rule.name);
    TRY(within(fmt::format("the secret `{}`", rule.name),
               check_grant(secret->second, hosts, receipt)));
  }
  return {};
}

}  // namespace policyc
