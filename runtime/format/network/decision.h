// The meaning of `network` rules, for the broker and `policyc query` alike. It opens no socket and
// keeps no count.
//
// A `deny` holds for its block's host, on every port and protocol, for redirects and fetches too.
// It judges the path as sent and as any server might read it: decoded, without ";parameters" and
// without a last slash. An `allow` judges the path as it will be sent.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/network/url.h"

namespace policyc {

struct RequestVerdict {
  bool allowed = false;
  // If allowed by a `network` block. The body must satisfy the schema of every one of `allows`.
  const NetworkRule* network = nullptr;
  std::vector<const RequestRule*> allows{};
  std::string rule{};         // the deciding line, or "default"
  std::string reason{};       // its `because`
  std::string explanation{};  // of a refusal: names the rule or the missing grant
  std::string allowed_by{};   // the line that would allow it, unless a `deny` decided
};

// The methods that a rule may name. CONNECT and TRACE are not among them.
const std::vector<std::string>& known_methods();
// GET, HEAD and OPTIONS change nothing.
bool is_safe_method(std::string_view method);

// Judges host, protocol, port, method, path and query names. An address as the host is judged too.
RequestVerdict judge_request(const BrokerRules& rules, std::string_view method, const Url& url);
// May a request that `network` allowed at `from` be sent on to `to`? `same_host` keeps the host,
// protocol and port. Either way, `to` must itself be allowed.
RequestVerdict judge_redirect(const BrokerRules& rules, const NetworkRule& network,
                              const Url& from, std::string_view method, const Url& to);
// One hop of a fetch: its own URL, or where that leads. `same_host` allows any path there.
// `granted` allows that too, and what a `network` block allows: then `network` is set, and its
// addresses apply.
RequestVerdict judge_fetch(const BrokerRules& rules, const FetchRule& fetch, const Url& url);
// Does the resolver answer for this lower-case name?
bool is_granted_name(const BrokerRules& rules, std::string_view name);

// Everything in the rules that `check_broker_rules` leaves to the broker, but schemas and headers.
Result<> check_destinations(const BrokerRules& rules);

}  // namespace policyc
