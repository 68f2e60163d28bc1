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
                         std::set<std::string>& copies) {
  Envelope envelope = TRY(read_envelope(config.policies.at(name), bundle_payload_type));
  const Digest digest = digest_of(envelope.payload);
  const Result<> published = admission::check_published(envelope, trust, host);
  // Two files may hold one bundle with different signatures.
  const std::string copy = config.state.bundle(digest);
  if (copies.insert(base_name(copy)).second || published) TRY(keep_copy(copy, envelope));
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
  TRY(check_needed_calls());
  if (config.tls) TRY(remember_private_key(config.home, config.tls->key));
  const TrustStore trust = TRY(read_trust(config.home));
  const HostSettings host = TRY(read_host_settings(config.home));
  const PrivateKey key = TRY(read_private_key(config.key));
  TRY(check_own_key(key.public_key(), trust, host));
  const PublicKey host_key = TRY(config.home.read_public_key());
  Offers offers{std::move(config), key, host_key.id(), host_key};

  const std::string kept = offers.config.state.bundles();
  TRY(make_folders(kept, 0700));
  std::set<std::string> current;
  for (const auto& [name, path] : offers.config.policies) {
    if (auto offer = load_offer(offers.config, name, trust, host, current)) {
      offers.by_name.emplace(name, std::move(*offer));
    } else {
      offers.withheld.emplace(name, std::move(offer.error()));
    }
  }
  TRY(report_withheld(offers));
  for (const std::string& name : TRY(list_folder(kept))) {
    if (name.ends_with(".bundle") && !current.contains(name))
      TRY(remove_tree(join_path(kept, name)));
  }
  return offers;
}

}  // namespace policyc::gateway
