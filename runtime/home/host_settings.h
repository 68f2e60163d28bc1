// The operator's settings: host.json in the home. No job or request can change them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/format/broker_rules.h"
#include "runtime/home/home.h"

namespace policyc {

// An entry of a secret's `hosts`: where the secret may be sent.
struct SecretHost {
  Protocol protocol = Protocol::https;
  std::string host;  // or a pattern
  std::uint32_t port = 0;

  [[nodiscard]] bool covers(const SecretHost& other) const;
};

// "HOST[:PORT]" is HTTPS. Plain HTTP shows the secret to the path, so it must be asked for: by
// "http://" before that, or by port 80. The host is not checked.
Result<SecretHost> parse_secret_host(std::string_view entry);
// The shortest entry that says it.
std::string to_string(const SecretHost& place);

// It has exactly one of `env`, `file`, and `issue` with `revoke`.
struct SecretSettings {
  std::optional<std::string> env{};
  std::optional<std::string> file{};  // absolute
  std::optional<std::vector<std::string>> issue{};
  std::optional<std::vector<std::string>> revoke{};
  std::vector<std::string> hosts{};                      // lower-case hosts or patterns
  std::optional<std::vector<std::string>> publishers{};  // key ids
  bool self_approved = false;
};

struct NetworkSettings {
  std::map<std::string, std::vector<std::string>> hosts{};  // lower-case names to addresses
  std::optional<std::string> ca_file{};                     // absolute
  // "http://[user:password@]host:port". Never quote it.
  std::optional<std::string> upstream_proxy{};
};

struct HostSettings {
  bool allow_degraded = false;
  bool self_approval = true;
  std::vector<std::string> bundle_roles{"publisher"};
  std::vector<std::string> alert{};               // a command
  std::optional<std::uint64_t> evidence_bytes{};  // the most that the evidence log may hold
  std::uint64_t layer_bytes = 20ULL << 30;        // the most that one tenant's layers may hold
  std::map<std::string, SecretSettings> secrets{};
  NetworkSettings network{};
};

// A missing file gives the defaults. An unknown key is an error.
Result<HostSettings> read_host_settings(const Home& home);
Result<HostSettings> parse_host_settings(const Home& home, std::string_view text);
Result<> check_role_name(std::string_view role);

}  // namespace policyc
