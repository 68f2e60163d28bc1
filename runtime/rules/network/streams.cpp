#include "runtime/rules/network/streams.h"

#include <algorithm>

#include "runtime/rules/network/address_kinds.h"
#include "runtime/rules/network/suggestion.h"

namespace policyc {
namespace {

bool is_within_range(std::string_view range, const Address& address) {
  return parse_address_range(range).value().contains(address);
}

Result<> check_beside(const NetworkRule& stream, const NetworkRule& other) {
  if (stream.port == other.port && places_overlap(stream.host, other.host))
    return fail("`{}` has the same host and port", other.name);
  const auto has_schema = [](const RequestRule& allow) { return allow.schema.has_value(); };
  if (hosts_overlap(stream.host, other.host) &&
      (!other.deny.empty() || !other.credential.empty() || !other.packages.empty() ||
       std::ranges::any_of(other.allow, has_schema)))
    return fail("`{}` has a `deny`, a schema, packages or a credential for the same host",
                other.name);
  return {};
}

Result<> check_stream_among(const NetworkRule& stream, const BrokerRules& rules) {
  TRY(check_stream_host(stream.host));
  for (const NetworkRule& other : rules.networks) {
    if (&other != &stream) TRY(check_beside(stream, other));
  }
  for (const FetchRule& fetch : rules.fetches) {
    if (!fetch.credential.empty() && hosts_overlap(stream.host, host_of(fetch.url)))
      return fail("`{}` has a credential for the same host", fetch.name);
  }
  return {};
}

}  // namespace

bool hosts_overlap(std::string_view one, std::string_view other) {
  return one == "*" || other == "*" || host_covers(one, other) || host_covers(other, one) ||
         is_same_address(one, other);
}

Result<> check_stream_host(std::string_view host) {
  if (host == "job") return fail("`job` is the name of the job's own sandbox");
  const auto address = parse_address(host);
  if (!address) return {};
  if (unmapped(*address) != *address)
    return fail("it must be written as {}", to_string(unmapped(*address)));
  if (is_within_range("127.0.77.0/24", *address))
    return fail("127.0.77.0/24 is the broker's own, in the job's network");
  for (const char* range : {"0.0.0.0/8", "224.0.0.0/3", "::/128", "fe80::/10", "ff00::/8"}) {
    if (is_within_range(range, *address))
      return fail("an address in {} does not name one server", range);
  }
  return {};
}

bool places_overlap(std::string_view one, std::string_view other) {
  const auto place = [](std::string_view host) { return host == "localhost" ? "127.0.0.1" : host; };
  return hosts_overlap(one, other) || hosts_overlap(place(one), place(other));
}

RequestVerdict judge_stream(const BrokerRules& rules, const Url& url) {
  const auto stream = std::ranges::find_if(rules.networks, [&](const NetworkRule& network) {
    return network.protocol == Protocol::tcp && network.host == url.host &&
           network.port == url.port;
  });
  if (stream == rules.networks.end()) {
    return {
        .rule = "default",
        .explanation = fmt::format("no `network` block with `protocol = tcp` grants {} on port {}",
                                   url.host, url.port),
        .allowed_by = suggest_network(stream_method, url)};
  }
  if (const auto address = parse_address(url.host)) {
    if (const auto judged = judge_address(stream->addresses, *address); !judged) {
      return {.rule = stream->rule,
              .explanation = judged.error().message,
              .allowed_by = suggest_address(*address)};
    }
  }
  return {.allowed = true, .network = &*stream, .rule = stream->rule};
}

Result<> check_streams(const BrokerRules& rules) {
  for (const NetworkRule& network : rules.networks) {
    if (network.protocol == Protocol::tcp)
      TRY(within(network.name, check_stream_among(network, rules)));
  }
  return {};
}

}  // namespace policyc
