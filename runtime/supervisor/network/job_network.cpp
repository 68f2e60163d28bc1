#include "runtime/supervisor/network/job_network.h"

#include <algorithm>
#include <set>

#include "runtime/base/text.h"
#include "runtime/broker/link/broker_link.h"
#include "runtime/rules/packages/requests.h"
#include "runtime/supervisor/network/trust_files.h"

namespace policyc::supervisor {
namespace {

// The job's own loopback, and the hosts of streams: a client that speaks HTTP in a stream would
// otherwise give the proxy a request that no rule allows. HTTP to an address needs the proxy.
std::string direct_hosts(const BrokerRules& rules) {
  std::vector<std::string> hosts;
  const auto add = [&](const std::string& host, bool is_assigned) {
    const auto grants_http = [&](const NetworkRule& network) {
      return network.host == host && network.protocol != Protocol::tcp;
    };
    if (!is_assigned && std::ranges::any_of(rules.networks, grants_http)) return;
    const std::string listed = host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
    if (std::ranges::count(hosts, listed) == 0) hosts.push_back(listed);
  };
  for (const char* own : {"localhost", "127.0.0.1", "[::1]"}) add(own, false);
  for (const auto& [host, place] : broker::stream_addresses(rules)) add(host, place.is_assigned);
  return join(hosts, ",");
}

// Points each ecosystem's client at its first registry, and spares it requests that would be
// refused.
void add_package_variables(const BrokerRules& rules,
                           std::map<std::string, std::string>& environment) {
  for (const PackageRule& packages : rules.packages) {
    const std::string url = to_string(metadata_url(rules, packages, {.base = packages.path}));
    if (packages.ecosystem == Ecosystem::pypi) {
      // A file starts to arrive only once the broker has all of it.
      environment.insert({{"PIP_INDEX_URL", url},
                          {"PIP_DEFAULT_TIMEOUT", "300"},
                          {"PIP_DISABLE_PIP_VERSION_CHECK", "1"}});
      if (!packages.scripts) environment.try_emplace("PIP_ONLY_BINARY", ":all:");
      continue;
    }
    // If an `allow` names a deeper path, the project's own .npmrc says where the registry is.
    if (registry_paths(rules, packages).size() == 1)
      environment.try_emplace("npm_config_registry", url);
    environment.insert({{"npm_config_audit", "false"},
                        {"npm_config_fund", "false"},
                        {"npm_config_update_notifier", "false"}});
    if (!packages.scripts) environment["npm_config_ignore_scripts"] = "true";
  }
}

// A name with an address of its own is found there for HTTP too.
void add_stream_listeners(const BrokerRules& rules, std::vector<sandbox::Listener>& listeners) {
  for (const auto& [host, place] : broker::stream_addresses(rules)) {
    std::set<std::uint16_t> ports;
    for (const NetworkRule& network : rules.networks) {
      if (host_covers(network.host, host) &&
          (place.is_assigned || network.protocol == Protocol::tcp))
        ports.insert(static_cast<std::uint16_t>(network.port));
    }
    for (const std::uint16_t port : ports) listeners.push_back({place.address, port});
  }
}

}  // namespace

Bundle with_network_variables(Bundle bundle) {
  if (bundle.broker.networks.empty()) return bundle;
  auto& environment = bundle.process.environment;
  const std::string proxy = fmt::format("http://{}:{}", broker::broker_address, broker::proxy_port);
  for (const auto& [name, value] : {std::pair{"HTTP_PROXY", proxy},
                                    {"HTTPS_PROXY", proxy},
                                    {"NO_PROXY", direct_hosts(bundle.broker)}}) {
    // Clients disagree on which spelling wins, so a policy that sets one decides for both.
    if (environment.contains(name) || environment.contains(to_lower_ascii(name))) continue;
    environment[name] = environment[to_lower_ascii(name)] = value;
  }
  add_trust_variables(environment);
  add_package_variables(bundle.broker, environment);
  return bundle;
}

std::vector<sandbox::Listener> network_listeners(const BrokerRules& rules) {
  if (rules.networks.empty()) return {};
  // The usual ports too, so that the wrong protocol gets an answer that says so.
  std::set<std::uint16_t> ports{80, 443, broker::proxy_port};
  for (const NetworkRule& network : rules.networks) {
    if (network.protocol != Protocol::tcp) ports.insert(static_cast<std::uint16_t>(network.port));
  }
  std::vector<sandbox::Listener> listeners;
  listeners.reserve(ports.size() + 3);
  for (const std::uint16_t port : ports)
    listeners.push_back({std::string(broker::broker_address), port});
  listeners.push_back({std::string(broker::broker_address), 0});
  for (const bool is_udp : {true, false})
    listeners.push_back({std::string(broker::resolver_address), broker::dns_port, is_udp});
  add_stream_listeners(rules, listeners);
  return listeners;
}

std::map<std::string, std::string> network_files(const BrokerRules& rules) {
  if (rules.networks.empty()) return {};
  std::map<std::string, std::string> files{
      {std::string(resolver_settings_path),
       fmt::format("nameserver {}\nsearch .\n", broker::resolver_address)}};
  // The broker listens for that name on IPv4 alone, and some clients try only a name's first
  // address.
  if (broker::stream_addresses(rules).contains("localhost"))
    files["/etc/hosts"] = "127.0.0.1 localhost job\n::1 ip6-localhost\n";
  return files;
}

const NetworkRule* stream_of(const BrokerRules& rules, const sandbox::Listener& listener) {
  const auto addresses = broker::stream_addresses(rules);
  const auto found = std::ranges::find_if(rules.networks, [&](const NetworkRule& network) {
    return network.protocol == Protocol::tcp && network.port == listener.port &&
           addresses.at(network.host).address == listener.address;
  });
  return found == rules.networks.end() ? nullptr : &*found;
}

std::string_view role_of(const sandbox::Listener& listener) {
  if (listener.address == broker::resolver_address) return listener.is_udp ? "dns_udp" : "dns_tcp";
  return listener.port == 0 ? "closed_ports" : "http";
}

}  // namespace policyc::supervisor
