#include "runtime/home/secret_hosts.h"

#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::uint32_t https_port = 443;
constexpr std::uint32_t http_port = 80;
constexpr std::uint64_t highest_port = 65535;

}  // namespace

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

}  // namespace policyc
