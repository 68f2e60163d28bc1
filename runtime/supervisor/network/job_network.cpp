#include "runtime/supervisor/network/job_network.h"

#include <algorithm>
#include <set>

#include "runtime/base/text.h"
#include "runtime/broker/link/broker_link.h"

namespace policyc::supervisor {
namespace {

// These are the job's own, unless the policy grants the host's.
std::string direct_hosts(const BrokerRules& rules) {
  std::vector<std::string> hosts;
  for (const auto& [listed, granted] :
       {std::pair{"localhost", "localhost"}, {"127.0.0.1", "127.0.0.1"}, {"::1", "[::1]"}}) {
    if (std::ranges::count(rules.networks, granted, &NetworkRule::host) == 0)
      hosts.emplace_back(listed);
  }
  return join(hosts, ",");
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
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                           "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT"}) {
    environment.try_emplace(name, job_authority_path);
  }
  return bundle;
}

std::vector<sandbox::Listener> network_listeners(const BrokerRules& rules) {
  if (rules.networks.empty()) return {};
  // The usual ports too, so that the wrong protocol gets an answer that says so.
  std::set<std::uint16_t> ports{80, 443, broker::proxy_port};
  for (const NetworkRule& network : rules.networks)
    ports.insert(static_cast<std::uint16_t>(network.port));
  std::vector<sandbox::Listener> listeners;
  listeners.reserve(ports.size() + 3);
  for (const std::uint16_t port : ports)
    listeners.push_back({std::string(broker::broker_address), port});
  listeners.push_back({std::string(broker::broker_address), 0});
  for (const bool is_udp : {true, false})
    listeners.push_back({std::string(broker::resolver_address), broker::dns_port, is_udp});
  return listeners;
}

std::map<std::string, std::string> network_files(const BrokerRules& rules) {
  if (rules.networks.empty()) return {};
  return {{std::string(resolver_settings_path),
           fmt::format("nameserver {}\nsearch .\n", broker::resolver_address)}};
}

std::string_view role_of(const sandbox::Listener& listener) {
  if (listener.address == broker::broker_address)
    return listener.port == 0 ? "closed_ports" : "http";
  return listener.is_udp ? "dns_udp" : "dns_tcp";
}

}  // namespace policyc::supervisor
