// The policies on offer and the gateway's identity, checked once at the start.
#pragma once

#include <map>
#include <string>

#include "runtime/format/bundle.h"
#include "runtime/format/keys.h"
#include "runtime/gateway/core/config.h"

namespace policyc {

inline constexpr const char* gateway_role = "gateway";

struct Offer {
  Bundle bundle;
  Digest digest;
  Json description;
};

struct Offers {
  GatewayConfig config;
  PrivateKey key;
  std::string host;  // the id of the home's key, to which every request is bound
  std::map<std::string, Offer> by_name{};
};

// Also keeps a copy of each bundle in the state folder.
Result<Offers> load_offers(GatewayConfig config);

bool needs_no_person(const ApprovalRule& approval);
// All that a model needs to write a job that fits.
Json describe_policy(const std::string& name, const Bundle& bundle);

}  // namespace policyc
