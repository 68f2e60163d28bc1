// The JSON form of the broker's rules and decisions.
#pragma once

#include "runtime/base/json_fields.h"
#include "runtime/format/broker_rules.h"
#include "runtime/format/receipt.h"

namespace policyc {

constexpr auto names_of(Protocol /*value*/) { return choices("https", "http", "tcp"); }
constexpr auto names_of(Redirects /*value*/) { return choices("none", "same_host", "granted"); }
constexpr auto names_of(Ecosystem /*value*/) { return choices("npm", "pypi"); }
constexpr auto names_of(AdvisorySeverity /*value*/) {
  return choices("none", "low", "medium", "high", "critical", "any");
}
constexpr auto names_of(DecisionKind /*value*/) { return choices("request", "fetch", "name"); }

void describe(auto& field, SecretRule& secret) {
  field("name", secret.name);
  field("purpose", secret.purpose);
  field.optional("header", secret.header);
  field.optional("basic", secret.basic_user);
  field("lifetime_ms", secret.lifetime);
  field("rule", secret.rule);
}

void describe(auto& field, RequestRule& request) {
  field("methods", request.methods);
  field("paths", request.paths);
  field.optional("schema", request.schema);
  field("rule", request.rule);
  field.optional("reason", request.reason);
}

void describe(auto& field, QueryRule& query) {
  field.optional("any", query.any);
  field.optional("names", query.names);
}

void describe(auto& field, NetworkRule& network) {
  field("name", network.name);
  field("purpose", network.purpose);
  field("host", network.host);
  field("protocol", network.protocol);
  field("port", network.port);
  field.optional("addresses", network.addresses);
  field("allow", network.allow);
  field("deny", network.deny);
  field.optional("query", network.query);
  field("redirects", network.redirects);
  field.optional("credential", network.credential);
  field("requests", network.requests);
  field("upload_bytes", network.upload);
  field("download_bytes", network.download);
  field("response_bytes", network.response);
  field("expires_ms", network.expires);
  field("rule", network.rule);
  field.optional("packages", network.packages);
}

void describe(auto& field, PackageRule& packages) {
  field("name", packages.name);
  field("ecosystem", packages.ecosystem);
  field("registry", packages.registry);
  field("path", packages.path);
  field.optional("allow", packages.allow);
  field.optional("deny", packages.deny);
  field.optional("lockfiles", packages.lockfiles);
  field.optional("min_age_ms", packages.min_age);
  field("severity", packages.severity);
  field("database_age_ms", packages.database_age);
  field("scripts", packages.scripts);
  field("rule", packages.rule);
}

void describe(auto& field, PackageRecord& package) {
  field("purl", package.purl);
  field("digest", package.digest);
  field("size_bytes", package.size);
  field.optional("advisories", package.advisories);
  field.optional("layer", package.layer);
}

void describe(auto& field, FetchRule& fetch) {
  field("name", fetch.name);
  field("url", fetch.url);
  field("file", fetch.file);
  field.optional("digest", fetch.digest);
  field("size_bytes", fetch.size);
  field.optional("addresses", fetch.addresses);
  field("redirects", fetch.redirects);
  field.optional("credential", fetch.credential);
  field("rule", fetch.rule);
}

void describe(auto& field, BrokerRules& rules) {
  field.optional("secrets", rules.secrets);
  field.optional("networks", rules.networks);
  field.optional("fetches", rules.fetches);
  field.optional("packages", rules.packages);
}

void describe(auto& field, NetworkDecision& decision) {
  field("kind", decision.kind);
  field.optional("method", decision.method);
  field("host", decision.host);
  field.optional("url", decision.url);
  field("allowed", decision.allowed);
  field("rule", decision.rule);
  field.optional("reason", decision.reason);
  field.optional("detail", decision.detail);
  field.optional("address", decision.address);
  field.optional("credential", decision.credential);
  field.optional("status", decision.status);
  field.optional("sent_bytes", decision.sent);
  field.optional("received_bytes", decision.received);
  field("count", decision.count);
}

void describe(auto& field, UncertainEffect& effect) {
  field("method", effect.method);
  field("url", effect.url);
  field("rule", effect.rule);
  field("cause", effect.cause);
}

void describe(auto& field, CredentialRecord& credential) {
  field("secret", credential.secret);
  field("source", credential.source);
  field.optional("id", credential.id);
  field("issued", credential.issued);
  field("revoked", credential.revoked);
  field.optional("detail", credential.detail);
}

void describe(auto& field, LimitEvent& event) {
  field("limit", event.limit);
  field("allowed", event.allowed);
  field("peak", event.peak);
  field("unit", event.unit);
  field.optional("path", event.path);
  field.optional("network", event.network);
}

}  // namespace policyc
