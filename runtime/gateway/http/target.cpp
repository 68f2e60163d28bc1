#include "runtime/gateway/http/target.h"

#include <algorithm>
#include <cctype>

#include "runtime/base/text.h"
#include "runtime/rules/network/url_path.h"

namespace policyc::gateway {
namespace {

bool is_unreserved(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("-._~").contains(letter);
}

// Without a user's name, which could pass for the host.
bool is_authority(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) {
    return is_unreserved(letter) || std::string_view("!$&'()*+,;=:[]%").contains(letter);
  });
}

std::string with_unreserved_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const std::string escape = text[0] == '%' ? percent_decoded(text.substr(0, 3)) : "";
    const bool is_needless = escape.size() == 1 && is_unreserved(escape[0]);
    decoded += is_needless ? escape[0] : text[0];
    text.remove_prefix(is_needless ? 3 : 1);
  }
  return decoded;
}

}  // namespace

Result<Target> read_target(const net::Head& request) {
  const auto hosts = values_of(request.fields, "host");
  if (hosts.size() > 1 || (hosts.empty() && !request.is_http_1_0))
    return fail("the request must have one Host field");
  Target target;
  if (!hosts.empty()) target.authority = hosts[0];
  if (!is_authority(target.authority.value_or(""))) return fail("Host is not a host and a port");

  std::string_view rest = request.target;
  if (rest.starts_with('/') || (rest == "*" && request.method == "OPTIONS")) {
    target.path_and_query = with_unreserved_decoded(rest);
    return target;
  }
  const std::string start = to_lower_ascii(rest.substr(0, 8));
  target.needs_tls = start == "https://";
  if (!target.needs_tls && !start.starts_with("http://"))
    return fail("the target is neither a path nor an http or https URL");
  rest.remove_prefix(rest.find("//") + 2);
  // The URL's authority replaces the Host field.
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  if (authority.empty() || authority.starts_with(':') || !is_authority(authority))
    return fail("the target's URL must have a host, and no user name");
  target.authority = authority;
  rest.remove_prefix(authority.size());
  if (rest.empty() && request.method == "OPTIONS") {
    target.path_and_query = "*";
  } else {
    target.path_and_query = (rest.starts_with('/') ? "" : "/") + with_unreserved_decoded(rest);
  }
  return target;
}

}  // namespace policyc::gateway
