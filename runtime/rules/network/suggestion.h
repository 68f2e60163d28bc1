// Lines of policy that would allow a request, or deny it. Each is printable and bounded, and
// has "…" where only the policy's author knows what to write.
#pragma once

#include <string>
#include <string_view>

#include "runtime/rules/network/address.h"
#include "runtime/rules/network/url.h"

namespace policyc {

std::string suggest_allow(std::string_view method, const Url& url);
std::string suggest_deny(std::string_view method, std::string_view pattern);
// What `granted` names, and the names in the URL's query.
std::string suggest_query(const QueryRule& granted, const Url& url);
std::string suggest_address(const Address& address);
std::string suggest_network(std::string_view method, const Url& url);

}  // namespace policyc
