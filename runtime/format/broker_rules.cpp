#include "runtime/format/broker_rules.h"

#include <algorithm>
#include <set>

#include "runtime/base/path.h"
#include "runtime/format/broker_fields.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {
namespace {

constexpr std::uint32_t highest_port = 65535;
// Each may need an address of its own in the job: see runtime/broker/link/job_addresses.h.
constexpr std::ptrdiff_t stream_rule_limit = 100;

bool is_one_segment(std::string_view name) {
  return is_normal_relative(name) && !name.contains('/');
}

template <typename Rule>
Result<> check_names(const std::vector<Rule>& rules) {
  std::set<std::string_view> seen;
  for (const Rule& rule : rules) {
    if (!is_one_segment(rule.name) || !seen.insert(rule.name).second)
      return fail("`{}` cannot name a block", rule.name);
  }
  return {};
}

Result<> check_credential(const BrokerRules& rules, const std::string& credential) {
  if (credential.empty() || rules.find_secret(credential) != nullptr) return {};
  return fail("there is no secret `{}`", credential);
}

Result<> check_stream(const NetworkRule& network) {
  if (network.host.starts_with('*')) return fail("a stream must have one host");
  if (!network.allow.empty() || !network.deny.empty() || network.query != QueryRule{} ||
      network.redirects != Redirects::none || !network.credential.empty() ||
      network.response.bytes != 0 || !network.packages.empty())
    return fail("it has a setting that cannot be enforced on a stream");
  return {};
}

Result<> check_network(const BrokerRules& rules, const NetworkRule& network) {
  if (network.port == 0 || network.port > highest_port) return fail("its port is out of range");
  if (network.protocol == Protocol::tcp) return check_stream(network);
  for (const auto* list : {&network.allow, &network.deny}) {
    for (const RequestRule& request : *list) {
      for (const std::string& path : request.paths) TRY(within(path, check_pattern(path)));
    }
  }
  if (!network.packages.empty() && rules.packages_of(network) == nullptr)
    return fail("there is no packages block `{}`", network.packages);
  return check_credential(rules, network.credential);
}

Result<> check_packages(const BrokerRules& rules, const PackageRule& packages) {
  const auto registry = std::ranges::find(rules.networks, packages.registry, &NetworkRule::name);
  if (registry == rules.networks.end() || registry->packages != packages.name)
    return fail("it has no registry");
  if (!packages.path.empty() && !is_normal_absolute(packages.path))
    return fail("its registry's path is not well formed");
  if (!std::ranges::all_of(packages.lockfiles, is_normal_absolute))
    return fail("a lockfile's path is not well formed");
  return {};
}

}  // namespace

const SecretRule* BrokerRules::find_secret(std::string_view name) const {
  const auto found = std::ranges::find(secrets, name, &SecretRule::name);
  return found == secrets.end() ? nullptr : &*found;
}

const PackageRule* BrokerRules::packages_of(const NetworkRule& network) const {
  const auto found = std::ranges::find(packages, network.packages, &PackageRule::name);
  return found == packages.end() ? nullptr : &*found;
}

const NetworkRule& BrokerRules::registry_of(const PackageRule& rule) const {
  return *std::ranges::find(networks, rule.registry, &NetworkRule::name);
}

bool host_covers(std::string_view outer, std::string_view inner) {
  if (!outer.starts_with("*.")) return outer == inner;
  const std::string_view suffix = outer.substr(1);
  return inner.size() > suffix.size() && inner.ends_with(suffix);
}

std::string_view host_of(std::string_view canonical_url) {
  const std::size_t scheme_end = canonical_url.find("://");
  if (scheme_end == std::string_view::npos) return {};
  const std::string_view rest = canonical_url.substr(scheme_end + 3);
  if (rest.starts_with('[')) return rest.substr(0, rest.find(']') + 1);
  return rest.substr(0, rest.find_first_of(":/"));
}

std::vector<std::string> hosts_given(const BrokerRules& rules, std::string_view secret) {
  std::set<std::string> hosts;
  for (const NetworkRule& network : rules.networks) {
    if (network.credential == secret) hosts.insert(network.host);
  }
  for (const FetchRule& fetch : rules.fetches) {
    if (fetch.credential == secret) hosts.emplace(host_of(fetch.url));
  }
  return {hosts.begin(), hosts.end()};
}

Result<> check_broker_rules(const BrokerRules& rules) {
  TRY(check_names(rules.secrets));
  TRY(check_names(rules.networks));
  TRY(check_names(rules.fetches));
  TRY(check_names(rules.packages));
  for (const PackageRule& packages : rules.packages)
    TRY(within(packages.name, check_packages(rules, packages)));
  for (const SecretRule& secret : rules.secrets) {
    if (secret.header.empty() != secret.basic_user.has_value())
      return fail("the secret `{}` needs either `header` or `basic`", secret.name);
  }
  if (std::ranges::count(rules.networks, Protocol::tcp, &NetworkRule::protocol) > stream_rule_limit)
    return fail("it has more than {} `tcp` blocks", stream_rule_limit);
  for (const NetworkRule& network : rules.networks)
    TRY(within(network.name, check_network(rules, network)));
  for (const FetchRule& fetch : rules.fetches) {
    if (!is_one_segment(fetch.file)) return fail("`{}` cannot name a file", fetch.file);
    TRY(within(fetch.name, check_credential(rules, fetch.credential)));
  }
  return {};
}

std::string_view to_string(Ecosystem ecosystem) { return name_in(ecosystem); }
std::string_view to_string(AdvisorySeverity severity) { return name_in(severity); }
std::string_view to_string(Protocol protocol) { return name_in(protocol); }
std::string_view to_string(Redirects redirects) { return name_in(redirects); }

}  // namespace policyc
