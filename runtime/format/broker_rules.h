// What a policy's `network`, `secret` and `fetch` blocks compile to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/format/package_rules.h"

namespace policyc {

enum class Protocol : std::uint8_t { https, http, tcp };
enum class Redirects : std::uint8_t { none, same_host, granted };

// What rules and receipts call the opening of a WebSocket, and of a `tcp` block's stream.
inline constexpr std::string_view websocket_method = "WEBSOCKET";
inline constexpr std::string_view stream_method = "CONNECT";

// How a secret is presented. Its value is the host's, and is never in a bundle.
struct SecretRule {
  std::string name;
  std::string purpose;
  std::string header{};                     // "Authorization: Bearer {}"; or else
  std::optional<std::string> basic_user{};  // Basic authentication, with the secret as password
  Duration lifetime{};                      // from its issue
  std::string rule{};
  bool operator==(const SecretRule&) const = default;
};

// An `allow` or a `deny`.
struct RequestRule {
  std::vector<std::string> methods;     // upper case
  std::vector<std::string> paths;       // patterns
  std::optional<std::string> schema{};  // JSON text; of an `allow` only
  std::string rule{};
  std::string reason{};
  bool operator==(const RequestRule&) const = default;
};

struct QueryRule {
  bool any = false;
  std::vector<std::string> names{};  // sorted
  bool operator==(const QueryRule&) const = default;
};

// With Protocol::tcp it is a byte stream to one host. `requests` then counts connections, and
// `allow`, `deny`, `query`, `redirects`, `credential` and `response` are empty.
struct NetworkRule {
  std::string name;
  std::string purpose;
  std::string host;  // as Url::host has it, or "*." and such a name
  Protocol protocol = Protocol::https;
  std::uint32_t port = 0;
  std::vector<std::string> addresses{};  // ranges; none means `public`
  std::vector<RequestRule> allow{};
  std::vector<RequestRule> deny{};
  QueryRule query{};
  Redirects redirects = Redirects::none;
  std::string credential{};  // a secret's name
  std::uint64_t requests = 0;
  Size upload;    // all request bodies together
  Size download;  // all response bodies together
  Size response;  // each response body
  Duration expires{};
  std::string rule{};
  std::string packages{};  // a PackageRule's name, if only its metadata and files may pass
  bool operator==(const NetworkRule&) const = default;
};

struct FetchRule {
  std::string name;
  std::string url;   // canonical
  std::string file;  // the job finds it at /in/NAME/FILE
  std::optional<Digest> digest{};
  Size size;
  std::vector<std::string> addresses{};  // ranges; none means `public`
  Redirects redirects = Redirects::none;
  std::string credential{};
  std::string rule{};
  bool operator==(const FetchRule&) const = default;
};

// Each list is sorted by name.
struct BrokerRules {
  std::vector<SecretRule> secrets{};
  std::vector<NetworkRule> networks{};
  std::vector<FetchRule> fetches{};
  std::vector<PackageRule> packages{};

  [[nodiscard]] bool needs_broker() const { return !networks.empty() || !fetches.empty(); }
  [[nodiscard]] const SecretRule* find_secret(std::string_view name) const;
  // Null for a rule that has none.
  [[nodiscard]] const PackageRule* packages_of(const NetworkRule& network) const;
  [[nodiscard]] const NetworkRule& registry_of(const PackageRule& rule) const;
  bool operator==(const BrokerRules&) const = default;
};

// What the runtime adds to a job that has a `network` block.
inline constexpr std::string_view resolver_settings_path = "/etc/resolv.conf";
inline constexpr std::string_view job_authority_folder = "/run/job";
inline constexpr std::string_view job_authority_path = "/run/job/ca.pem";

// Is every host that `inner` stands for one that `outer` stands for? "*.example.com" stands for the
// names beneath example.com at any depth, and not for example.com itself.
bool host_covers(std::string_view outer, std::string_view inner);
// The host of a canonical URL, such as FetchRule::url.
std::string_view host_of(std::string_view canonical_url);
// The hosts, or host patterns, that the secret may be sent to. Sorted.
std::vector<std::string> hosts_given(const BrokerRules& rules, std::string_view secret);
// What the runtime relies on. The broker checks the hosts, ranges and schemas when it starts.
Result<> check_broker_rules(const BrokerRules& rules);

std::string_view to_string(Protocol protocol);
std::string_view to_string(Redirects redirects);

}  // namespace policyc
