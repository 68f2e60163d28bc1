// From a URL to a connection with a verified server.
#pragma once

#include <map>

#include "runtime/broker/link/broker_link.h"
#include "runtime/broker/tls/upstream_trust.h"
#include "runtime/net/stream.h"
#include "runtime/rules/network/url.h"

namespace policyc::broker {

struct RefusedAddress {
  Address address;
  std::string explanation;
};

// The addresses of one resolution, each within a rule's ranges.
class Route {
 public:
  static std::expected<Route, RefusedAddress> judge(const std::string& host,
                                                    std::vector<Address> addresses,
                                                    const std::vector<std::string>& ranges);
  [[nodiscard]] const std::vector<Address>& addresses() const { return addresses_; }

 private:
  explicit Route(std::vector<Address> addresses) : addresses_(std::move(addresses)) {}
  std::vector<Address> addresses_;
};

struct Upstream {
  std::unique_ptr<net::Stream> stream;
  Address address;
};

class Dialer {
 public:
  explicit Dialer(const BrokerTask& task) : hosts_(task.hosts), trust_(task.trusted_certificates) {}

  // "http://[USER:PASSWORD@]HOST:PORT". An error never quotes it.
  Result<> use_proxy(std::string_view text);
  [[nodiscard]] Result<std::vector<Address>> resolve(const std::string& host) const;
  // The name is not resolved again, not even by a proxy.
  Result<Upstream> connect(const Url& url, const Route& route, Instant deadline);

 private:
  Result<std::unique_ptr<net::Stream>> tunnel_to(const Address& address, std::uint32_t port,
                                                 Instant deadline) const;

  const std::map<std::string, std::vector<std::string>>& hosts_;
  UpstreamTrust trust_;
  std::optional<Url> proxy_;
  std::string proxy_authorization_;
};

}  // namespace policyc::broker
