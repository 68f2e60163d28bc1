#include "runtime/gateway/remote/endpoint.h"

#include <sys/un.h>

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/rules/network/address.h"

namespace policyc::gateway {
namespace {

bool is_this_host(const std::string& host) {
  const auto address = parse_address(host);
  return host == "localhost" || host == "::1" ||
         (address && !address->is_v6 && address->bytes[0] == 127);
}

}  // namespace

Result<Endpoint> parse_endpoint(std::string_view address) {
  if (address.starts_with("unix:")) {
    address.remove_prefix(std::string_view("unix:").size());
    if (!address.empty() && address.size() < sizeof sockaddr_un::sun_path)
      return Endpoint{std::string(address)};
    return fail("a socket's path must have 1 to {} bytes", sizeof sockaddr_un::sun_path - 1);
  }
  Endpoint endpoint{.has_tls = address.starts_with("https://")};
  const auto is_odd = [](char letter) {
    return letter <= ' ' || letter > '~' || letter == '#' || letter == '\\';
  };
  if ((!endpoint.has_tls && !address.starts_with("http://")) ||
      std::ranges::any_of(address, is_odd))
    return fail("an address is `unix:PATH`, `https://HOST:PORT` or `http://localhost:PORT`");
  address.remove_prefix(address.find("//") + 2);
  const std::size_t end = std::min(address.find('/'), address.size());
  endpoint.authority = to_lower_ascii(address.substr(0, end));
  endpoint.path = address.substr(end);
  const std::string& authority = endpoint.authority;
  const std::size_t colon = authority.ends_with(']') ? std::string::npos : authority.rfind(':');
  endpoint.host = authority.substr(0, colon);
  endpoint.port = colon != std::string::npos ? authority.substr(colon + 1)
                  : endpoint.has_tls         ? "443"
                                             : "80";
  if (endpoint.host.starts_with('[') && endpoint.host.ends_with(']'))
    endpoint.host = endpoint.host.substr(1, endpoint.host.size() - 2);
  if (endpoint.host.empty() || endpoint.host.find_first_of("@?[]") != std::string::npos ||
      parse_unsigned(endpoint.port).value_or(UINT32_MAX) > UINT16_MAX)
    return fail("the address needs a host and a port up to 65535, with no user name");
  if (!endpoint.has_tls && !is_this_host(endpoint.host))
    return fail(
        "`http` is only for loopback, since all that is sent could be read on the way; use "
        "`https`");
  return endpoint;
}

}  // namespace policyc::gateway
