#include "runtime/home/host_settings.h"

#include <arpa/inet.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"

namespace policyc {

void describe(auto& field, SecretSettings& secret) {
  field.optional("env", secret.env);
  field.optional("file", secret.file);
  field.optional("issue", secret.issue);
  field.optional("revoke", secret.revoke);
  field("hosts", secret.hosts);
  field.optional("publishers", secret.publishers);
  field.optional("self_approved", secret.self_approved);
}

void describe(auto& field, NetworkSettings& network) {
  field.optional("hosts", network.hosts);
  field.optional("ca_file", network.ca_file);
  field.optional("upstream_proxy", network.upstream_proxy);
}

void describe(auto& field, HostSettings& settings) {
  field.optional("allow_degraded", settings.allow_degraded);
  field.optional("self_approval", settings.self_approval);
  field.optional("bundle_roles", settings.bundle_roles);
  field.optional("alert", settings.alert);
  field.optional("evidence_bytes", settings.evidence_bytes);
  field.optional("layer_bytes", settings.layer_bytes);
  field.optional("secrets", settings.secrets);
  field.optional("network", settings.network);
}

namespace {

constexpr std::uint32_t https_port = 443;
constexpr std::uint32_t http_port = 80;
constexpr std::uint64_t highest_port = 65535;

bool is_identifier(std::string_view name) {
  constexpr std::string_view letters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.find_first_not_of(letters) == std::string_view::npos &&
         !parse_unsigned(name.substr(0, 1));
}

bool is_address(const std::string& text) {
  in6_addr address{};
  return inet_pton(text.contains(':') ? AF_INET6 : AF_INET, text.c_str(), &address) == 1;
}

bool is_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']'))
    return is_address(std::string(text.substr(1, text.size() - 2)));
  return std::ranges::all_of(split(text, '.'), [](std::string_view label) {
    return !label.empty() && label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") ==
                                 std::string_view::npos;
  });
}

Result<> settle_path(const Home& home, std::string& path) {
  if (path.empty() || path.contains('\0')) return fail("expected the path of a file");
  path = home.resolve(path);
  return {};
}

Result<> settle_source(const Home& home, SecretSettings& secret) {
  if (secret.issue && !secret.revoke) return fail("`issue` needs a `revoke` command");
  if (secret.revoke && !secret.issue) return fail("`revoke` needs an `issue` command");
  const std::array sources{secret.env.has_value(), secret.file.has_value(),
                           secret.issue.has_value()};
  if (std::ranges::count(sources, true) != 1)
    return fail("give exactly one of `env`, `file` and `issue`");
  // Not quoted: the likely mistake is to write the value itself.
  if (secret.env && !is_identifier(*secret.env))
    return fail("`env` must be the name of a variable, without `$`");
  if (secret.file) TRY(within("`file`", settle_path(home, *secret.file)));
  for (const auto& command : {secret.issue, secret.revoke}) {
    if (command && (command->empty() || command->front().empty()))
      return fail("`issue` and `revoke` must each name a program");
  }
  return {};
}

Result<> settle_secret(const Home& home, const std::string& name, SecretSettings& secret) {
  if (!is_identifier(name)) return fail("a name has letters, digits and `_`, as in a policy");
  TRY(settle_source(home, secret));
  if (secret.hosts.empty()) return fail("`hosts` must name at least one host");
  for (std::string& entry : secret.hosts) {
    entry = to_lower_ascii(entry);
    const std::string host = parse_secret_host(entry).value_or(SecretHost{}).host;
    if (is_host(host.starts_with("*.") ? host.substr(2) : host)) continue;
    return fail(
        "`{}` in `hosts` is not a host such as api.example.com, *.example.com:8443 or "
        "http://api.example.com",
        shortened(entry, 100));
  }
  if (!secret.publishers) return {};
  if (secret.publishers->empty()) return fail("`publishers` must name a key, or be left out");
  for (const std::string& key : *secret.publishers) {
    if (is_lower_hex(key, 64)) continue;
    return fail("`{}` in `publishers` is not a key id of 64 hex digits", shortened(key, 100));
  }
  return {};
}

bool is_proxy_url(std::string_view url) {
  constexpr std::string_view scheme = "http://";
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (!url.starts_with(scheme) || !std::ranges::all_of(url, is_visible)) return false;
  url.remove_prefix(scheme.size());
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    if (!url.substr(0, at).contains(':')) return false;
    url.remove_prefix(at + 1);
  }
  const std::size_t colon = url.rfind(':');
  if (colon == std::string_view::npos) return false;
  const std::uint64_t port = parse_unsigned(url.substr(colon + 1)).value_or(0);
  return port >= 1 && port <= highest_port && is_host(to_lower_ascii(url.substr(0, colon)));
}

Result<> settle_names(std::map<std::string, std::vector<std::string>>& hosts) {
  for (const auto& [written, addresses] : std::exchange(hosts, {})) {
    const std::string name = to_lower_ascii(written);
    if (!is_host(name)) return fail("`{}` is not a host's name", shortened(written, 100));
    if (!hosts.emplace(name, addresses).second) return fail("{} is listed twice", name);
    if (addresses.empty()) return fail("{} needs at least one address", name);
    for (const std::string& address : addresses) {
      if (!is_address(address))
        return fail("`{}`, for {}, is not an IP address", shortened(address, 100), name);
    }
  }
  return {};
}

Result<> settle_network(const Home& home, NetworkSettings& network) {
  TRY(within("network.hosts", settle_names(network.hosts)));
  if (network.ca_file) TRY(within("network.ca_file", settle_path(home, *network.ca_file)));
  if (!network.upstream_proxy) return {};
  if (network.upstream_proxy->ends_with('/')) network.upstream_proxy->pop_back();
  if (is_proxy_url(*network.upstream_proxy)) return {};
  return fail(
      "network.upstream_proxy: expected http://host:port or http://user:password@host:port");
}

}  // namespace

Result<HostSettings> parse_host_settings(const Home& home, std::string_view text) {
  auto settings = TRY(decode_text<HostSettings>(text));
  if (settings.bundle_roles.empty()) return fail("`bundle_roles` must name at least one role");
  for (const auto& role : settings.bundle_roles) TRY(check_role_name(role));
  for (auto& [name, secret] : settings.secrets)
    TRY(within("secrets." + shortened(name, 60), settle_secret(home, name, secret)));
  TRY(settle_network(home, settings.network));
  return settings;
}

bool SecretHost::covers(const SecretHost& other) const {
  return protocol == other.protocol && port == other.port && host_covers(host, other.host);
}

Result<SecretHost> parse_secret_host(std::string_view entry) {
  const bool says_https = entry.starts_with("https://");
  const bool says_http = entry.starts_with("http://");
  if (says_https || says_http) entry.remove_prefix(entry.find('/') + 2);
  const std::size_t colon = entry.find(':', entry.starts_with('[') ? entry.find(']') : 0);
  std::uint64_t port = says_http ? http_port : https_port;
  if (colon != std::string_view::npos) port = parse_unsigned(entry.substr(colon + 1)).value_or(0);
  if (port == 0 || port > highest_port) return fail("a port is from 1 to {}", highest_port);
  const bool is_plain = says_http || (port == http_port && !says_https);
  return SecretHost{is_plain ? Protocol::http : Protocol::https,
                    std::string(entry.substr(0, colon)), static_cast<std::uint32_t>(port)};
}

std::string to_string(const SecretHost& place) {
  const bool is_plain = place.protocol == Protocol::http;
  const std::string_view scheme = is_plain ? "http://" : place.port == http_port ? "https://" : "";
  if (place.port == (is_plain ? http_port : https_port))
    return fmt::format("{}{}", scheme, place.host);
  return fmt::format("{}{}:{}", scheme, place.host, place.port);
}

Result<HostSettings> read_host_settings(const Home& home) {
  const std::string path = home.settings();
  // lstat, because a link that leads nowhere must not bring back the defaults.
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 && errno == ENOENT)
    return HostSettings{};
  return within(path,
                parse_host_settings(home, from_saved_text(TRY(read_file(path, mebibytes(1))))));
}

Result<> check_role_name(std::string_view role) {
  if (!is_identifier(role)) {
    return fail("`{}` cannot name a role: use letters, digits and `_`, as a policy does",
                shortened(role, 60));
  }
  return {};
}

}  // namespace policyc
