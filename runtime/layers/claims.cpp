#include "runtime/layers/claims.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "runtime/base/json_fields.h"
#include "runtime/base/parts.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/receipt_fields.h"
#include "runtime/images/changes/draft.h"

namespace policyc {

constexpr std::int64_t claim_format = 1;

void describe(auto& field, LayerClaim& claim) {
  std::int64_t format = claim_format;
  field("format", format);
  field("digest", claim.digest);
  field("tenant", claim.tenant);
  field("bundle_digest", claim.bundle);
  field("output", claim.output);
  field("self_approved", claim.self_approved);
  field("policy", claim.policy);
  field("job_id", claim.job_id);
  field("signers", claim.signers);
  field("source_layers", claim.source_layers);
  field("source_bundles", claim.source_bundles);
  field("size_bytes", claim.size);
}

namespace {

constexpr std::string_view withdrawn_suffix = ".withdrawn";

std::string claims_folder(const Home& home, const Digest& layer) {
  return home.layer(layer) + "/claims";
}

std::string place_of(const Home& home, const LayerClaim& claim) {
  const std::string terms = joined_parts(
      {claim.tenant, claim.bundle.hex(), claim.output, claim.self_approved ? "self" : "approved"});
  return join_path(claims_folder(home, claim.digest), digest_of(terms).hex());
}

std::string receipt_place(const Home& home, const std::string& job_id, const Digest& layer) {
  return join_path(home.layer_receipts(), job_id + "-" + layer.hex());
}

Result<LayerClaim> read_claim(const Home& home, const std::string& path) {
  const Envelope envelope = TRY(read_envelope(path, layer_payload_type));
  if (!envelope.is_signed_by(TRY(home.read_public_key())))
    return fail("{} is not as this host signed it", home.name_of(path));
  return parse_claim(envelope.payload);
}

Result<Receipt> read_makers_receipt(const Home& home, const std::string& path) {
  const Envelope envelope = TRY(read_envelope(path, receipt_payload_type));
  const auto is_by_a_member = [&](const Signature& signature) {
    const auto key = is_lower_hex(signature.key_id, 64)
                         ? read_public_key(home.layer_maker(signature.key_id))
                         : fail("it names no key");
    return key && envelope.is_signed_by(*key);
  };
  if (!envelope.is_signed_by(TRY(home.read_public_key())) &&
      std::ranges::none_of(envelope.signatures, is_by_a_member))
    return fail("{} is not as this host signed it", home.name_of(path));
  return parse_statement(TRY(parse_json(envelope.payload)));
}

// It expects the store's lock.
Result<> write_claim(const Home& home, const LayerClaim& claim, const Envelope& signed_receipt,
                     bool is_withdrawn) {
  Envelope envelope{std::string(layer_payload_type), encode_claim(claim)};
  envelope.sign(TRY(home.read_private_key()));
  if (!path_exists(home.layer(claim.digest)))
    return fail("the layer `{}` was removed before it could be claimed", claim.output);
  TRY(make_folders(home.layer_receipts(), 0700));
  TRY(replace_file_durably(receipt_place(home, claim.job_id, claim.digest),
                           encode_envelope(signed_receipt), 0600));
  TRY(make_folders(claims_folder(home, claim.digest), 0700));
  const std::string place = place_of(home, claim);
  const std::string withdrawn_place = place + std::string(withdrawn_suffix);
  TRY(replace_file_durably(is_withdrawn ? withdrawn_place : place, encode_envelope(envelope),
                           0600));
  return remove_tree(is_withdrawn ? place : withdrawn_place);
}

// It says nothing of other tenants, not even whether they have the layer.
Failure why_unclaimed(const Home& home, const LayerClaim& wanted, const LayerRule& rule) {
  std::optional<StoredClaim> nearest;
  for (StoredClaim& stored : claims_on(home, wanted.digest)) {
    if (stored.claim.tenant == wanted.tenant && (!nearest || stored.claim.bundle == wanted.bundle))
      nearest = std::move(stored);
  }
  if (!nearest) return fail("no accepted job of this tenant made it, or it has been pruned");
  const LayerClaim& claim = nearest->claim;
  if (nearest->is_withdrawn)
    return fail("it was withdrawn, since a job that it came from was invalidated");
  if (claim.bundle != wanted.bundle) {
    return fail("it was made under the policy `{}` ({}), and this policy trusts only `{}` ({})",
                claim.policy, to_string(claim.bundle), rule.policy, to_string(wanted.bundle));
  }
  if (claim.output != wanted.output)
    return fail("it is the output `{}`, and this policy trusts `{}`", claim.output, wanted.output);
  return fail("a self-approved job made it, so only a self-approved job may use it");
}

template <typename T>
void keep_distinct(std::vector<T>& values, auto key) {
  std::ranges::sort(values, {}, key);
  values.erase(std::ranges::unique(values, {}, key).begin(), values.end());
}

// False if a layer that the job used has been withdrawn since.
bool add_sources(const Home& home, const Receipt& maker, LayerClaim& claim) {
  const auto add = [](auto& list, const auto& more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  add(claim.signers, maker.approvers);
  bool do_stand = true;
  for (const auto& [name, used] : maker.layers) {
    claim.source_layers.push_back(used.digest);
    claim.source_bundles.push_back(used.bundle);
    const auto sources = standing_claims(home, claim.tenant, used);
    do_stand = do_stand && sources.has_value();
    for (const LayerClaim& source : sources.value_or(std::vector<LayerClaim>{})) {
      add(claim.signers, source.signers);
      add(claim.source_layers, source.source_layers);
      add(claim.source_bundles, source.source_bundles);
    }
  }
  keep_distinct(claim.signers, [](const Signer& it) { return it.key_id + " " + it.role; });
  keep_distinct(claim.source_layers, std::identity());
  keep_distinct(claim.source_bundles, std::identity());
  return do_stand;
}

}  // namespace

std::string tenant_of(const std::optional<ProposalOrigin>& origin) {
  return origin ? origin->tenant : "";
}

Size size_for_quota(const MadeLayer& layer) {
  return {std::max(layer.size.bytes, (layer.entries + 1) * kibibytes(4).bytes)};
}

Result<> claim_layers(const Home& home, const Receipt& receipt, const Envelope& signed_receipt) {
  if (!receipt.accepted || !receipt.log_head || receipt.made_layers.empty()) return {};
  const Fd lock = TRY(lock_store(home.layers()));
  for (const MadeLayer& layer : receipt.made_layers) {
    LayerClaim claim{.digest = layer.digest,
                     .tenant = tenant_of(receipt.origin),
                     .bundle = receipt.bundle_digest.value(),
                     .output = layer.output,
                     .self_approved = receipt.self_approved,
                     .policy = receipt.policy,
                     .job_id = receipt.job_id.value(),
                     .signers = receipt.bundle_signers,
                     .size = size_for_quota(layer)};
    const bool is_withdrawn = !add_sources(home, receipt, claim);
    TRY(write_claim(home, claim, signed_receipt, is_withdrawn));
  }
  return {};
}

Result<> adopt_claim(const Home& home, const LayerClaim& claim, const Envelope& signed_receipt,
                     const PublicKey& maker) {
  if (signed_receipt.payload_type != receipt_payload_type || !signed_receipt.is_signed_by(maker))
    return fail("the layer's receipt is not as its host signed it");
  const Receipt receipt = TRY(parse_statement(TRY(parse_json(signed_receipt.payload))));
  const auto is_it = [&](const MadeLayer& layer) {
    return layer.digest == claim.digest && layer.output == claim.output;
  };
  if (!receipt.accepted || receipt.self_approved || receipt.job_id != claim.job_id ||
      receipt.bundle_digest != claim.bundle || tenant_of(receipt.origin) != claim.tenant ||
      std::ranges::none_of(receipt.made_layers, is_it))
    return fail("the layer's receipt does not bear out its claim");
  const Fd lock = TRY(lock_store(home.layers()));
  TRY(make_folders(parent_path(home.layer_maker(maker.id())), 0700));
  TRY(replace_file_durably(home.layer_maker(maker.id()), maker.pem(), 0600));
  // So that revoking that host's key withdraws the layer, and those that are made with it.
  LayerClaim adopted = claim;
  adopted.signers.push_back({.key_id = maker.id(), .role = "host"});
  return write_claim(home, adopted, signed_receipt, false);
}

bool has_adopted(const Home& home, const LayerClaim& claim) {
  return path_exists(place_of(home, claim)) &&
         path_exists(receipt_place(home, claim.job_id, claim.digest));
}

std::string encode_claim(const LayerClaim& claim) { return canonical_json(encode(claim)); }

Result<LayerClaim> parse_claim(std::string_view text) {
  const Json json = TRY(parse_json(text));
  TRY(check_format(json, claim_format));
  return decode<LayerClaim>(json);
}

Result<LayerClaim> find_claim(const Home& home, const Request& request, const LayerRule& rule,
                              bool is_self_approved) {
  LayerClaim wanted{request.layers.at(rule.name), tenant_of(request.origin),
                    rule.bundle.value_or(request.bundle_digest), rule.output};
  const auto find = [&]() -> Result<LayerClaim> {
    wanted.self_approved = is_self_approved && !path_exists(place_of(home, wanted));
    const std::string place = place_of(home, wanted);
    if (!path_exists(place)) return why_unclaimed(home, wanted, rule);
    LayerClaim claim = TRY(read_claim(home, place));
    if (place_of(home, claim) != place) return fail("its claim is that of another layer");
    if (path_exists(home.invalidated(claim.job_id)))
      return fail("it was withdrawn, since job {} was invalidated", claim.job_id);
    return claim;
  };
  return within(fmt::format("the layer `{}` ({})", rule.name, to_string(wanted.digest)), find());
}

void note_use(const Home& home, const LayerClaim& claim) {
  for (const auto& path : {place_of(home, claim), receipt_place(home, claim.job_id, claim.digest)})
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

std::vector<StoredClaim> claims_on(const Home& home, const Digest& layer) {
  const std::string folder = claims_folder(home, layer);
  const auto read = [](const std::string& path) -> Result<StoredClaim> {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return fail_errno("cannot read {}", path);
    const Envelope envelope = TRY(read_envelope(path, layer_payload_type));
    const Timestamp used(seconds(status.st_mtim.tv_sec) +
                         Duration(status.st_mtim.tv_nsec / 1'000'000));
    return StoredClaim{TRY(parse_claim(envelope.payload)), path, used,
                       path.ends_with(withdrawn_suffix)};
  };
  std::vector<StoredClaim> claims;
  for (const std::string& name : list_folder(folder).value_or(std::vector<std::string>{})) {
    if (auto claim = read(join_path(folder, name))) claims.push_back(std::move(*claim));
  }
  return claims;
}

Result<std::vector<LayerClaim>> standing_claims(const Home& home, const std::string& tenant,
                                                const UsedLayer& layer) {
  std::vector<LayerClaim> claims;
  for (StoredClaim& stored : claims_on(home, layer.digest)) {
    if (!stored.is_withdrawn && stored.claim.tenant == tenant &&
        stored.claim.bundle == layer.bundle)
      claims.push_back(std::move(stored.claim));
  }
  if (claims.empty()) return fail("it has been withdrawn");
  return claims;
}

Result<std::vector<LayerClaim>> withdraw_layers(const Home& home, const Receipt& maker) {
  std::vector<Digest> layers;
  std::ranges::transform(maker.made_layers, std::back_inserter(layers), &MadeLayer::digest);
  return withdraw_layers(home, tenant_of(maker.origin), layers);
}

Result<std::vector<LayerClaim>> withdraw_layers(const Home& home, const std::string& tenant,
                                                const std::vector<Digest>& layers) {
  std::vector<LayerClaim> withdrawn;
  if (layers.empty()) return withdrawn;
  const Fd lock = TRY(lock_store(home.layers()));
  const auto is_its = [&](const Digest& layer) { return std::ranges::count(layers, layer) > 0; };
  for (const Digest& layer : TRY(stored_trees(home.layers()))) {
    for (auto& [claim, path, used, is_withdrawn] : claims_on(home, layer)) {
      if (claim.tenant != tenant ||
          (!is_its(layer) && std::ranges::none_of(claim.source_layers, is_its)))
        continue;
      if (!is_withdrawn &&
          std::rename(path.c_str(), (path + std::string(withdrawn_suffix)).c_str()) != 0)
        return fail_errno("cannot withdraw the layer {}", to_string(layer));
      TRY(sync_path(claims_folder(home, layer)));
      withdrawn.push_back(std::move(claim));
    }
  }
  return withdrawn;
}

Result<Receipt> receipt_of_maker(const Home& home, const std::string& job_id, const Digest& layer) {
  return read_makers_receipt(home, receipt_place(home, job_id, layer));
}

Result<std::vector<Receipt>> receipts_of_makers(const Home& home, std::string_view job) {
  std::vector<Receipt> receipts;
  if (!path_exists(home.layer_receipts())) return receipts;
  for (const std::string& name : TRY(list_folder(home.layer_receipts()))) {
    if (!name.starts_with(job) || name.contains('.')) continue;
    receipts.push_back(TRY(read_makers_receipt(home, join_path(home.layer_receipts(), name))));
  }
  std::ranges::stable_sort(receipts, {}, &Receipt::ended);
  return receipts;
}

Result<Digest> resolve_layer(const Home& home, const LayerRule& rule, std::string_view given,
                             const std::string& tenant) {
  if (given.starts_with("sha256:")) return parse_digest(given);
  if (given.size() < shortest_job_prefix || !is_lower_hex(given, given.size()))
    return fail("`{}` is neither a digest nor a job's id", shortened(given, 100));
  std::optional<Digest> found;
  std::optional<std::string> maker;
  for (const Receipt& receipt : TRY(receipts_of_makers(home, given))) {
    const auto made = std::ranges::find(receipt.made_layers, rule.output, &MadeLayer::output);
    if (made == receipt.made_layers.end() || tenant_of(receipt.origin) != tenant) continue;
    if (maker && maker != receipt.job_id) return fail("more than one job starts with {}", given);
    maker = receipt.job_id;
    found = made->digest;
  }
  if (found) return *found;
  return fail("job {} is no accepted job of this tenant that made a layer `{}`", given,
              rule.output);
}

Result<std::vector<PackageRecord>> packages_in(const Home& home,
                                               const std::map<std::string, UsedLayer>& layers) {
  std::vector<PackageRecord> packages;
  for (const auto& [name, used] : layers) {
    Receipt maker = TRY(
        within(fmt::format("the receipt of job {}, which made the layer `{}`", used.job_id, name),
               receipt_of_maker(home, used.job_id, used.digest)));
    for (PackageRecord& package : maker.packages) {
      package.layer = used.digest;
      packages.push_back(std::move(package));
    }
  }
  return packages;
}

}  // namespace policyc
