#include "runtime/rules/network/decision.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/rules/network/address.h"
#include "runtime/rules/network/address_kinds.h"
#include "runtime/rules/network/streams.h"
#include "runtime/rules/network/suggestion.h"
#include "runtime/rules/network/url_path.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {
namespace {

constexpr std::size_t shown_limit = 200;
constexpr std::string_view default_rule = "default";

// Cut after escaping, which makes text longer.
std::string shown(std::string_view text) { return shortened(printable(text), shown_limit); }

// Without the query, whose values may be confidential.
std::string shown(Url url) {
  url.query.reset();
  return shown(to_string(url));
}

bool has(const std::vector<std::string>& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

RequestVerdict refusal(std::string explanation, std::string allowed_by = {}) {
  return {.rule = std::string(default_rule),
          .explanation = std::move(explanation),
          .allowed_by = std::move(allowed_by)};
}

bool names_host(const NetworkRule& network, std::string_view host) {
  return host_covers(network.host, host) && (network.host == host || !parse_address(host));
}

bool same_origin(const Url& one, const Url& other) {
  return one.host == other.host && one.protocol == other.protocol && one.port == other.port;
}

std::optional<RequestVerdict> find_denial(const BrokerRules& rules, std::string_view method,
                                          const Url& url) {
  for (const NetworkRule& network : rules.networks) {
    if (!names_host(network, url.host) && !is_same_address(network.host, url.host)) continue;
    for (const RequestRule& deny : network.deny) {
      if (!restricts_method(deny.methods, method) || !deny_matches(deny.paths, url.path)) continue;
      std::string explanation = fmt::format("{} {} is denied by `{}` in network `{}`", method,
                                            shown(url), shown(deny.rule), shown(network.name));
      if (!deny.reason.empty()) explanation += ": " + shown(deny.reason);
      return RequestVerdict{.rule = deny.rule, .reason = deny.reason, .explanation = explanation};
    }
  }
  return std::nullopt;
}

// A name's addresses are judged when it has been resolved.
std::optional<RequestVerdict> refuse_address(const std::vector<std::string>& ranges,
                                             const Url& url) {
  const auto address = parse_address(url.host);
  if (!address) return std::nullopt;
  const auto judged = judge_address(ranges, *address);
  if (judged) return std::nullopt;
  return refusal(judged.error().message, suggest_address(*address));
}

std::vector<const RequestRule*> matching_allows(const NetworkRule& network, std::string_view method,
                                                const Url& url) {
  std::vector<const RequestRule*> allows;
  for (const RequestRule& allow : network.allow) {
    if (has(allow.methods, method) && allow_matches(allow.paths, url.path))
      allows.push_back(&allow);
  }
  if (allows.empty()) return allows;
  // A schema restricts as a `deny` does, so a wider rule must not let another spelling past it.
  for (const RequestRule& allow : network.allow) {
    if (allow.schema && restricts_method(allow.methods, method) &&
        std::ranges::count(allows, &allow) == 0 && deny_matches(allow.paths, url.path))
      allows.push_back(&allow);
  }
  return allows;
}

// How far a request got in a block. The block where it got furthest explains a refusal.
enum class Stage : std::uint8_t { no_host, host, origin, path, allowed };

struct Attempt {
  Stage stage;
  RequestVerdict verdict;
};

Attempt try_network(const NetworkRule& network, std::string_view method, const Url& url) {
  const std::string block = fmt::format("network `{}`", shown(network.name));
  if (network.protocol == Protocol::tcp && network.port == url.port) {
    return {Stage::origin,
            refusal(fmt::format("{} grants {} on port {} as a stream; connect to it directly, or "
                                "with CONNECT",
                                block, shown(url.host), url.port))};
  }
  if (network.protocol != url.protocol || network.port != url.port) {
    return {Stage::host,
            refusal(fmt::format("{} grants {} only by {} on port {}, not by {} on port {}", block,
                                shown(url.host), to_string(network.protocol), network.port,
                                to_string(url.protocol), url.port),
                    suggest_network(method, url))};
  }
  const auto allows = matching_allows(network, method, url);
  if (allows.empty()) {
    return {Stage::origin,
            refusal(fmt::format("{} has no `allow` for {} {}", block, method, shown(url.path)),
                    suggest_allow(method, url))};
  }
  for (const std::string& name : query_names(url.query.value_or(""))) {
    if (network.query.any || has(network.query.names, name)) continue;
    return {Stage::path,
            refusal(fmt::format("{} does not allow the query parameter `{}`", block, shown(name)),
                    suggest_query(network.query, url))};
  }
  if (const auto refused = refuse_address(network.addresses, url)) return {Stage::path, *refused};
  return {Stage::allowed,
          {.allowed = true,
           .network = &network,
           .allows = allows,
           .rule = allows.front()->rule,
           .reason = allows.front()->reason}};
}

RequestVerdict refuse_redirect(std::string_view block, Redirects redirects, const Url& from,
                               const Url& to) {
  const Redirects needed = same_origin(from, to) ? Redirects::same_host : Redirects::granted;
  return refusal(fmt::format("{} has `redirects = {}`, and the server redirects to {}", block,
                             to_string(redirects), shown(to)),
                 fmt::format("redirects = {}", to_string(needed)));
}

Result<> check_normal(std::string_view text, const Result<std::string>& normal) {
  if (!normal) return fail("`{}`: {}", shown(text), normal.error().message);
  if (*normal != text) return fail("`{}` must be written `{}`", shown(text), shown(*normal));
  return {};
}

Result<> check_ranges(const std::vector<std::string>& ranges) {
  for (const std::string& range : ranges) TRY(parse_address_range(range));
  return {};
}

Result<> check_request_rules(const std::vector<RequestRule>& requests) {
  for (const RequestRule& request : requests) {
    for (const std::string& method : request.methods) {
      if (!has(known_methods(), method)) return fail("no rule can name `{}`", shown(method));
    }
    for (const std::string& path : request.paths) TRY(check_normal(path, parse_path_pattern(path)));
  }
  return {};
}

Result<> check_destination(const NetworkRule& network) {
  TRY(check_normal(network.host, parse_host_pattern(network.host)));
  TRY(check_request_rules(network.allow));
  TRY(check_request_rules(network.deny));
  return check_ranges(network.addresses);
}

Result<> check_destination(const FetchRule& fetch) {
  TRY(check_normal(fetch.url, to_string(TRY(parse_url(fetch.url)))));
  return check_ranges(fetch.addresses);
}

}  // namespace

const std::vector<std::string>& known_methods() {
  static const std::vector<std::string> methods{
      "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", std::string(websocket_method)};
  return methods;
}

bool is_safe_method(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS";
}

bool restricts_method(const std::vector<std::string>& methods, std::string_view method) {
  return has(methods, method) || (method == websocket_method && has(methods, "GET"));
}

bool allow_matches(const std::vector<std::string>& patterns, std::string_view path) {
  const std::string sent = with_upper_escapes(path);
  return std::ranges::any_of(patterns,
                             [&](const auto& pattern) { return pattern_matches(pattern, sent); });
}

bool deny_matches(const std::vector<std::string>& patterns, std::string_view path) {
  const auto readings = path_readings(path, Parameters::may_be_dropped);
  for (const std::string& pattern : patterns) {
    const auto spellings = path_readings(pattern, Parameters::kept);
    if (!readings || !spellings) return true;
    for (const std::string& spelling : *spellings) {
      const auto matches = [&](const auto& reading) { return pattern_matches(spelling, reading); };
      if (std::ranges::any_of(*readings, matches)) return true;
    }
  }
  return false;
}

RequestVerdict judge_request(const BrokerRules& rules, std::string_view method, const Url& url) {
  if (!has(known_methods(), method)) {
    return refusal(fmt::format("no rule can allow the method `{}`: the methods are {}",
                               shown(method), join(known_methods(), ", ")));
  }
  if (const auto denial = find_denial(rules, method, url)) return *denial;
  Attempt best{.stage = Stage::no_host};
  for (const NetworkRule& network : rules.networks) {
    if (!names_host(network, url.host)) continue;
    Attempt attempt = try_network(network, method, url);
    if (attempt.verdict.allowed && best.verdict.allowed) {
      return refusal(fmt::format("networks `{}` and `{}` both allow {} {}, and only one may",
                                 shown(best.verdict.network->name), shown(network.name), method,
                                 shown(url)));
    }
    if (attempt.stage > best.stage) best = std::move(attempt);
  }
  if (best.stage != Stage::no_host) return best.verdict;
  return refusal(fmt::format("no `network` block names the host {}", url.host),
                 suggest_network(method, url));
}

RequestVerdict judge_redirect(const BrokerRules& rules, const NetworkRule& network, const Url& from,
                              std::string_view method, const Url& to) {
  if (network.redirects == Redirects::granted ||
      (network.redirects == Redirects::same_host && same_origin(from, to)))
    return judge_request(rules, method, to);
  if (const auto denial = find_denial(rules, method, to)) return *denial;
  return refuse_redirect(fmt::format("network `{}`", shown(network.name)), network.redirects, from,
                         to);
}

RequestVerdict judge_fetch(const BrokerRules& rules, const FetchRule& fetch, const Url& url) {
  const std::string block = fmt::format("fetch `{}`", shown(fetch.name));
  const auto own = within(block, parse_url(fetch.url));
  if (!own) return refusal(own.error().message);
  if (const auto denial = find_denial(rules, "GET", url)) return *denial;
  if (url == *own || (fetch.redirects != Redirects::none && same_origin(*own, url))) {
    return refuse_address(fetch.addresses, url)
        .value_or(RequestVerdict{.allowed = true, .rule = fetch.rule});
  }
  if (fetch.redirects != Redirects::granted)
    return refuse_redirect(block, fetch.redirects, *own, url);
  RequestVerdict verdict = judge_request(rules, "GET", url);
  if (!verdict.allowed || verdict.network->packages.empty()) return verdict;
  return refusal(fmt::format("{} is redirected to {}, where only packages `{}` may go", block,
                             shown(url), shown(verdict.network->packages)));
}

bool is_granted_name(const BrokerRules& rules, std::string_view name) {
  if (!check_normal(name, parse_host(name)) || parse_address(name)) return false;
  return std::ranges::any_of(rules.networks,
                             [&](const auto& network) { return names_host(network, name); });
}

Result<> check_destinations(const BrokerRules& rules) {
  for (const NetworkRule& network : rules.networks)
    TRY(within(shown(network.name), check_destination(network)));
  for (const FetchRule& fetch : rules.fetches)
    TRY(within(shown(fetch.name), check_destination(fetch)));
  return check_streams(rules);
}

}  // namespace policyc
