#include "compiler/backend/broker.h"

namespace policyc::compiler {
namespace {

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

}  // namespace

BrokerRules generate_broker_rules(const Policy& policy) {
  BrokerRules rules;
  for (const SecretBlock& secret : policy.secrets) rules.secrets.push_back(rule_of(secret));
  for (const NetworkBlock& network : policy.networks) rules.networks.push_back(rule_of(network));
  for (const FetchBlock& fetch : policy.fetches) rules.fetches.push_back(rule_of(fetch));
  return rules;
}

}  // namespace policyc::compiler
