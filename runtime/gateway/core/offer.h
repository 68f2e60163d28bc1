// The policies on offer and the gateway's identity, as they were at the start or at a reload.
#pragma once

#include <map>
#include <string>

#include <memory>
#include <mutex>
#include <set>
#include <vector>
#include "runtime/format/bundle.h"
#include "runtime/format/envelope.h"
#include "runtime/format/keys.h"
#include "runtime/gateway/core/config.h"
#include "runtime/gateway/store/job_record.h"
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
  std::set<Digest> copied{};  // the bundles of both, which have a copy in the state folder
  std::uint64_t reloads = 0;  // before these were loaded

  // Null unless the job's policy still has the bundle that the job was frozen with.
  [[nodiscard]] const Offer* offer_of(const JobRecord& record) const;
};

using OffersPointer = std::shared_ptr<const Offers>;

// A reload replaces the offers whole, and whoever holds the earlier ones finishes with those. The
// home and the state folder never change. Any thread may use it.
class LiveOffers {
 public:
  explicit LiveOffers(Offers first);

  [[nodiscard]] OffersPointer now() const;
  [[nodiscard]] std::shared_ptr<const GatewayConfig> config() const;
  void replace(Offers next);
  // Those of all offers that somebody still holds.
  [[nodiscard]] std::set<Digest> bundles_in_use();

  const Home home;
  const StateFolder state;

 private:
  mutable std::mutex mutex_;
  OffersPointer current_;
  std::vector<std::weak_ptr<const Offers>> earlier_;
};

// Also keeps a copy of each bundle in the state folder. A bundle that cannot be used is reported
// and withheld. That is an error only if nothing is left: no other policy, and no job to ask about.
Result<Offers> load_offers(GatewayConfig config);
// For a reload, which fails if it would take away a policy that the file still names.
Result<Offers> load_offers_after(const Offers& earlier, GatewayConfig config);
Result<> remove_bundle_copies(const StateFolder& state, const std::set<Digest>& except);
// Is it trusted, and not revoked?
Result<> check_gateway_key(const PublicKey& key, const TrustStore& trust);

bool needs_no_person(const ApprovalRule& approval);
// All that a model needs to write a job that fits.
Json describe_policy(const std::string& name, const Bundle& bundle);

}  // namespace policyc::gateway
