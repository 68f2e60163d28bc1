#include "runtime/gateway/core/offer.h"

#include <algorithm>
#include <set>

#include "runtime/admission/signers.h"
#include "runtime/base/file.h"
#include "runtime/base/outer_filter.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/gateway/store/warnings.h"
#include "runtime/home/home.h"
#include "runtime/home/host_settings.h"
#include "runtime/home/private_files.h"

namespace policyc::gateway {
namespace {

Result<> check_own_key(const PublicKey& key, const TrustStore& trust, const HostSettings& host) {
  TRY(check_gateway_key(key, trust));
  const std::vector<std::string>& roles = trust.keys.at(key.id()).roles;
  if (roles != std::vector<std::string>{gateway_role}) {
    return fail("the gateway's key must have the role `gateway` and no other, but it has {}",
                join(roles, ", "));
  }
  if (std::ranges::count(host.bundle_roles, gateway_role) > 0) {
    return fail("`bundle_roles` in host.json names `gateway`, but a gateway must not publish");
  }
  return {};
}

// A copy that is already right is left alone, so that a full disk cannot stop a restart.
Result<> keep_copy(const std::string& path, const Envelope& envelope) {
  const std::string text = encode_envelope(envelope);
  return read_file(path, envelope_size_limit).value_or("") == text ? Result<>()
                                                                   : replace_file(path, text, 0600);
}

// The copy is made first, so that `policyrun doctor` also sees a bundle whose signer is revoked.
Result<Offer> load_offer(const GatewayConfig& config, const std::string& name,
                         const TrustStore& trust, const HostSettings& host,
                         std::set<Digest>& copied) {
  Envelope envelope = TRY(read_envelope(config.policies.at(name), bundle_payload_type));
  const Digest digest = digest_of(envelope.payload);
  const Result<> published = admission::check_published(envelope, trust, host);
  // Two files may hold one bundle with different signatures.
  const std::string copy = config.state.bundle(digest);
  copied.insert(digest);
  if (published || !path_exists(copy)) TRY(keep_copy(copy, envelope));
  TRY(published);
  Bundle bundle = TRY(parse_bundle(envelope.payload));
  if (bundle.image == ImageKind::pinned && !bundle.image_digest) {
    return fail("a caller cannot choose an image; write `image = \"sha256:…\"` in the policy");
  }
  Json description = describe_policy(name, bundle);
  return Offer{std::move(bundle), digest, std::move(description), std::move(envelope)};
}

Result<> report_withheld(const Offers& offers) {
  const bool has_use =
      !offers.by_name.empty() ||
      !list_folder(offers.config.state.jobs()).value_or(std::vector<std::string>{}).empty();
  for (const auto& [name, error] : offers.withheld) {
    if (!has_use) return fail("policy `{}`: {}", name, error.text());
    warn(fmt::format("policy `{}` is not on offer: {}", name, error.text()));
  }
  return {};
}

Result<Offers> read_offers(GatewayConfig config) {
  TRY(check_needed_calls());
  if (config.tls) TRY(remember_private_key(config.home, config.tls->key));
  const TrustStore trust = TRY(read_trust(config.home));
  const HostSettings host = TRY(read_host_settings(config.home));
  const PrivateKey key = TRY(read_private_key(config.key));
  TRY(check_own_key(key.public_key(), trust, host));
  const PublicKey host_key = TRY(config.home.read_public_key());
  Offers offers{std::move(config), key, host_key.id(), host_key};

  TRY(make_folders(offers.config.state.bundles(), 0700));
  for (const auto& [name, path] : offers.config.policies) {
    if (auto offer = load_offer(offers.config, name, trust, host, offers.copied)) {
      offers.by_name.emplace(name, std::move(*offer));
    } else {
      offers.withheld.emplace(name, std::move(offer.error()));
    }
  }
  return offers;
}

}  // namespace

Result<> check_gateway_key(const PublicKey& key, const TrustStore& trust) {
  const auto trusted = trust.keys.find(key.id());
  if (trusted == trust.keys.end()) {
    return fail(
        "the gateway's key is not trusted; use `policyrun trust add KEY.pub --role gateway`");
  }
  if (trusted->second.revoked) return fail("the gateway's key is revoked");
  return {};
}

bool needs_no_person(const ApprovalRule& approval) {
  return approval.require == std::map<std::string, std::uint64_t>{{gateway_role, 1}};
}

Result<Offers> load_offers(GatewayConfig config) {
  Offers offers = TRY(read_offers(std::move(config)));
  TRY(report_withheld(offers));
  TRY(remove_bundle_copies(offers.config.state, offers.copied));
  return offers;
}

Result<Offers> load_offers_after(const Offers& earlier, GatewayConfig config) {
  if (config.home.path() != earlier.config.home.path() ||
      config.state.path != earlier.config.state.path)
    return fail("a new `home` or `state` needs a restart");
  if (config.cluster != earlier.config.cluster)
    return fail("a change to `cluster` needs a restart");
  Offers offers = TRY(read_offers(std::move(config)));
  if (offers.host != earlier.host) return fail("a new host key needs a restart");
  for (const auto& [name, error] : offers.withheld) {
    if (!earlier.withheld.contains(name)) return fail("policy `{}`: {}", name, error.text());
  }
  TRY(report_withheld(offers));
  offers.reloads = earlier.reloads + 1;
  return offers;
}

Result<> remove_bundle_copies(const StateFolder& state, const std::set<Digest>& except) {
  std::set<std::string> needed;
  for (const Digest& digest : except) needed.insert(state.bundle(digest));
  for (const std::string& name : TRY(list_folder(state.bundles()))) {
    const std::string path = join_path(state.bundles(), name);
    if (name.ends_with(".bundle") && !needed.contains(path)) TRY(remove_tree(path));
  }
  return {};
}

const Offer* Offers::offer_of(const JobRecord& record) const {
  const auto found = by_name.find(record.policy);
  return found != by_name.end() && found->second.digest == record.bundle_digest ? &found->second
                                                                                : nullptr;
}

LiveOffers::LiveOffers(Offers first)
    : home(first.config.home),
      state(first.config.state),
      current_(std::make_shared<const Offers>(std::move(first))) {}

OffersPointer LiveOffers::now() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

std::shared_ptr<const GatewayConfig> LiveOffers::config() const {
  const OffersPointer offers = now();
  return {offers, &offers->config};
}

void LiveOffers::replace(Offers next) {
  const std::scoped_lock lock(mutex_);
  earlier_.emplace_back(std::exchange(current_, std::make_shared<const Offers>(std::move(next))));
}

std::set<Digest> LiveOffers::bundles_in_use() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(earlier_, [](const auto& offers) { return offers.expired(); });
  std::set<Digest> digests = current_->copied;
  for (const auto& earlier : earlier_) {
    if (const OffersPointer held = earlier.lock())
      digests.insert(held->copied.begin(), held->copied.end());
  }
  return digests;
}

}  // namespace policyc::gateway
