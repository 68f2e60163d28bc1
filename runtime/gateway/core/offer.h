// The policies on offer and the gateway's identity, as they were at the start.
#pragma once

#include <map>
#include <string>

#include "runtime/format/bundle.h"
#include "runtime/format/envelope.h"
#include "runtime/format/keys.h"
#include "runtime/gateway/core/config.h"
#include "runtime/home/trust_store.h"

namespace policyc::gateway {

inline constexpr const char* gateway_role = "gateway";

struct Offer {
  Bundle bundle;
  Digest digest;
  Json description;
  Envelope envelope;
};

struct Offers {
  GatewayConfig config;
  PrivateKey key;
  std::string host;  // the id of the home's key, to which every request is bound
  PublicKey host_key;
  // Each configured policy is in one of these two.
  std::map<std::string, Offer> by_name{};
  std::map<std::string, Error> withheld{};
};

// Also keeps a copy of each bundle in the state folder. A bundle that cannot be used is reported
// and withheld. That is an error only if nothing is left: no other policy, and no job to ask about.
Result<Offers> load_offers(GatewayConfig config);
// Is it trusted, and not revoked?
Result<> check_gateway_key(const PublicKey& key, const TrustStore& trust);

bool needs_no_person(const ApprovalRule& approval);
// All that a model needs to write a job that fits.
Json describe_policy(const std::string& name, const Bundle& bundle);

}  // namespace policyc::gateway
