#include "compiler/analysis/stream_checks.h"

#include "runtime/rules/network/streams.h"

namespace policyc::compiler {
namespace {

Diagnostic evasion_error(const NetworkBlock& stream, const Origin& rule, std::string_view harm) {
  return {Code::stream_evades_rule,
          stream.protocol.origin.span,
          fmt::format("a TCP stream to {} could {}", stream.host.value, harm),
          "remove the stream or that rule, or split the work into two jobs",
          {{rule.span, "this holds for the same host"}}};
}

}  // namespace

std::optional<Diagnostic> find_evaded_rule(const Policy& policy, const NetworkBlock& stream) {
  constexpr std::string_view echo = "bring back a secret that the broker cannot mask";
  for (const NetworkBlock& other : policy.networks) {
    if (!hosts_overlap(stream.host.value, other.host.value)) continue;
    if (!other.deny.empty())
      return evasion_error(stream, other.deny.front().origin,
                           "carry a request that a `deny` refuses");
    for (const RequestLine& allow : other.allow) {
      if (allow.schema.value)
        return evasion_error(stream, allow.schema.origin, "carry a body that a `schema` refuses");
    }
    if (other.packages)
      return evasion_error(stream, other.packages->origin, "bring a package that is not judged");
    if (!other.credential.value.empty())
      return evasion_error(stream, other.credential.origin, echo);
  }
  for (const FetchBlock& fetch : policy.fetches) {
    if (!fetch.credential.value.empty() &&
        hosts_overlap(stream.host.value, host_of(fetch.url.value)))
      return evasion_error(stream, fetch.credential.origin, echo);
  }
  return std::nullopt;
}

std::optional<Diagnostic> find_shared_port(const NetworkBlock& first, const NetworkBlock& second) {
  const std::string& host = second.host.value;
  if (first.port.value != second.port.value || !places_overlap(first.host.value, host))
    return std::nullopt;
  return Diagnostic{Code::request_overlap,
                    second.origin.span,
                    fmt::format("`network {}` and `network {}` both grant {} on port {}",
                                first.name, second.name, host, second.port.value),
                    "keep one of them; a stream has its host's port to itself",
                    {{first.origin.span, "also granted here"}}};
}

std::optional<Diagnostic> refute_by_stream(const RequestAssertion& assertion, const UrlPattern& url,
                                           const NetworkBlock& block) {
  if (block.protocol.value != Protocol::tcp || !places_overlap(block.host.value, url.host) ||
      url.port.value_or(block.port.value) != block.port.value) {
    return std::nullopt;
  }
  const bool is_of_requests = url.protocol != Protocol::tcp;
  return Diagnostic{
      Code::request_assertion_false,
      assertion.origin.span,
      fmt::format("the job can open a TCP stream to {}:{}{}", block.host.value, block.port.value,
                  is_of_requests ? ", and send any request in it" : ""),
      is_of_requests && !url.port
          ? "remove the block, or name the web server's port in the assertion"
          : "remove the block, or narrow the assertion",
      {{block.protocol.origin.span, "granted here"}}};
}

}  // namespace policyc::compiler
