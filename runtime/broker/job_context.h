// What every request of one job shares.
#pragma once

#include "runtime/broker/budget.h"
#include "runtime/broker/dialer.h"
#include "runtime/broker/packages/release.h"
#include "runtime/broker/tls/authority.h"
#include "runtime/rules/schema/schema.h"

namespace policyc::broker {

// Of one `packages` block.
struct PackageState {
  std::set<Checksum> locked{};
  std::map<std::string, std::vector<Release>> releases{};  // of each package that was asked about
};

struct JobContext {
  const BrokerRules& rules;
  Dialer dialer;
  const std::map<std::string, StreamAddress> stream_hosts = stream_addresses(rules);
  Keyring keyring{};
  Reporter reporter{keyring};
  std::map<const RequestRule*, Schema> schemas{};
  // Once the job is about to start.
  std::map<const NetworkRule*, Budget> budgets{};
  std::unique_ptr<Authority> authority{};
  // Each port to which the job has sent HTTP, and whether that was inside TLS.
  std::set<std::pair<std::uint32_t, bool>> http_ports{};
  // The listeners of `tcp` blocks, and the streams and WebSockets on which the job may send more.
  std::vector<int> stream_listeners{};
  std::size_t open_uploads = 0;

  std::map<std::string, PackageState> packages{};
  std::map<Ecosystem, std::string_view> advisories{};  // each index, mapped for good
  std::set<std::pair<std::string, Digest>> listed_packages{};
};

}  // namespace policyc::broker
