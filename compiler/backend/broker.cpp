#include "compiler/backend/broker.h"

#include "runtime/support/text.h"

namespace policyc {
namespace {

using Lines = std::vector<std::string>;

std::vector<RequestRule> rules_of(const std::vector<RequestLine>& lines) {
  std::vector<RequestRule> rules;
  rules.reserve(lines.size());
  for (const RequestLine& line : lines) {
    rules.push_back({.methods = line.methods,
                     .paths = line.paths,
                     .schema = line.schema.value,
                     .rule = line.origin.location,
                     .reason = line.origin.reason});
  }
  return rules;
}

SecretRule rule_of(const SecretBlock& secret) {
  return {.name = secret.name,
          .purpose = secret.purpose.value,
          .header = secret.header.value,
          .basic_user = secret.basic_user.value,
          .lifetime = secret.lifetime.value,
          .rule = secret.origin.location};
}

NetworkRule rule_of(const NetworkBlock& network) {
  return {.name = network.name,
          .purpose = network.purpose.value,
          .host = network.host.value,
          .protocol = network.protocol.value,
          .port = network.port.value,
          .addresses = network.addresses.value,
          .allow = rules_of(network.allow),
          .deny = rules_of(network.deny),
          .query = network.query.value,
          .redirects = network.redirects.value,
          .credential = network.credential.value,
          .requests = network.requests.value,
          .upload = network.upload.value,
          .download = network.download.value,
          .response = network.response.value,
          .expires = network.expires.value,
          .rule = network.origin.location};
}

FetchRule rule_of(const FetchBlock& fetch) {
  return {.name = fetch.name,
          .url = fetch.url.value,
          .file = fetch.file,
          .digest = fetch.digest.value,
          .size = fetch.size.value,
          .addresses = fetch.addresses.value,
          .redirects = fetch.redirects.value,
          .credential = fetch.credential.value,
          .rule = fetch.origin.location};
}

std::string request_line(std::string_view keyword, const RequestRule& request) {
  std::string line =
      fmt::format("  {} {} {}", keyword, join(request.methods, ","), join(request.paths, " "));
  if (request.schema) line += " with a schema";
  return line + "  # " + request.rule + (request.reason.empty() ? "" : ": " + request.reason);
}

std::string query_text(const QueryRule& query) {
  if (query.names.empty()) return query.any ? "any" : "none";
  return "\"" + join(query.names, "\" \"") + "\"";
}

// What a network block and a fetch share.
std::string route_line(const auto& rule) {
  return fmt::format("  addresses {}, redirects {}, {}",
                     rule.addresses.empty() ? "public" : join(rule.addresses, " "),
                     to_string(rule.redirects),
                     rule.credential.empty() ? "no credential" : "credential " + rule.credential);
}

}  // namespace

BrokerRules generate_broker_rules(const Policy& policy) {
  BrokerRules rules;
  for (const SecretBlock& secret : policy.secrets) rules.secrets.push_back(rule_of(secret));
  for (const NetworkBlock& network : policy.networks) rules.networks.push_back(rule_of(network));
  for (const FetchBlock& fetch : policy.fetches) rules.fetches.push_back(rule_of(fetch));
  return rules;
}

Lines network_lines(const BrokerRules& rules) {
  Lines lines;
  for (const NetworkRule& network : rules.networks) {
    lines.push_back(fmt::format("{}: {}://{}:{}  # {}", network.name, to_string(network.protocol),
                                network.host, network.port, network.rule));
    lines.push_back("  purpose: " + network.purpose);
    for (const RequestRule& rule : network.allow) lines.push_back(request_line("allow", rule));
    for (const RequestRule& rule : network.deny) lines.push_back(request_line("deny", rule));
    lines.push_back("  query " + query_text(network.query));
    lines.push_back(route_line(network));
    lines.push_back(fmt::format("  requests {}, upload {}, download {}, response {}, expires {}",
                                network.requests, to_string(network.upload),
                                to_string(network.download), to_string(network.response),
                                to_string(network.expires)));
  }
  return lines;
}

Lines fetch_lines(const BrokerRules& rules) {
  Lines lines;
  for (const FetchRule& fetch : rules.fetches) {
    lines.push_back(fmt::format("{}: {}  # {}", fetch.name, fetch.url, fetch.rule));
    lines.push_back(
        fmt::format("  /in/{}/{}, up to {}, {}", fetch.name, fetch.file, to_string(fetch.size),
                    fetch.digest ? to_string(*fetch.digest) : "ANY CONTENT: no digest"));
    lines.push_back(route_line(fetch));
  }
  return lines;
}

Lines secret_lines(const BrokerRules& rules) {
  Lines lines;
  for (const SecretRule& secret : rules.secrets) {
    const Lines hosts = hosts_given(rules, secret.name);
    lines.push_back(fmt::format("{}: sent to {}  # {}", secret.name,
                                hosts.empty() ? "no host" : join(hosts, ", "), secret.rule));
    lines.push_back("  purpose: " + secret.purpose);
    lines.push_back(fmt::format("  {} \"{}\", lifetime {}", secret.basic_user ? "basic" : "header",
                                secret.basic_user.value_or(secret.header),
                                to_string(secret.lifetime)));
  }
  return lines;
}

std::string describe_broker_rules(const BrokerRules& rules) {
  std::string text;
  const auto add = [&](std::string_view kind, const Lines& lines) {
    for (const std::string& line : lines)
      text += fmt::format("{}{}\n", line.starts_with(' ') ? "" : kind, printable(line));
  };
  if (rules.networks.empty()) text += "no network, apart from a private loopback\n";
  add("network ", network_lines(rules));
  add("fetch ", fetch_lines(rules));
  if (rules.secrets.empty()) text += "no secrets\n";
  add("secret ", secret_lines(rules));
  return text;
}

}  // namespace policyc
