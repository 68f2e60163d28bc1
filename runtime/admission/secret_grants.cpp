#include "runtime/admission/secret_grants.h"

#include <algorithm>

#include "runtime/home/secret_hosts.h"
#include "runtime/base/text.h"

namespace policyc::admission {
namespace {

Result<std::vector<SecretHost>> places_given(const BrokerRules& rules, std::string_view secret) {
  std::vector<SecretHost> places;
  for (const NetworkRule& network : rules.networks) {
    if (network.credential == secret)
      places.push_back({network.protocol, network.host, network.port});
  }
  for (const FetchRule& fetch : rules.fetches) {
    if (fetch.credential != secret) continue;
    // The broker refuses to start unless the URL is canonical.
    const std::size_t path = fetch.url.find('/', std::string_view("https://").size());
    places.push_back(TRY(parse_secret_host(fetch.url.substr(0, path))));
  }
  return places;
}

Result<> check_grant(const SecretSettings& secret, const std::vector<SecretHost>& places,
                     const Receipt& receipt) {
  for (const SecretHost& place : places) {
    const auto covers = [&](const std::string& entry) {
      const auto allowed = parse_secret_host(entry);
      return allowed && allowed->covers(place);
    };
    if (std::ranges::any_of(secret.hosts, covers)) continue;
    return fail(
        "the policy sends it to {} on port {}{}, but its `hosts` in host.json are {}; to allow "
        "that, add \"{}\"",
        place.host, place.port, place.protocol == Protocol::http ? " without TLS" : "",
        join(secret.hosts, ", "), to_string(place));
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
    const std::vector<SecretHost> places = TRY(places_given(rules, rule.name));
    if (places.empty()) continue;
    const auto secret = settings.secrets.find(rule.name);
    if (secret == settings.secrets.end())
      return fail("the policy uses the secret `{}`, which `secrets` in host.json lacks", rule.name);
    TRY(within(fmt::format("the secret `{}`", rule.name),
               check_grant(secret->second, places, receipt)));
  }
  return {};
}

}  // namespace policyc::admission
