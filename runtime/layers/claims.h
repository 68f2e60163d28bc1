// Who may use a layer.
//
// The store keeps a layer once, by the digest of its contents. That gives nobody the right to use
// it. A claim does: it says that an accepted job of one tenant made the layer under one bundle. The
// host writes it only once that job's receipt is in the log, and signs it. It is a few hundred
// bytes, where the receipt of an install can be a megabyte, so a job's start reads the claim alone.
//
//   layers/DIGEST/claims/KEY        KEY is a digest of the tenant, the bundle and the output
//   layers/receipts/JOB-DIGEST      the receipt, which so outlasts the pruning of the log
//
// In a cluster, a member also signs the claims that it takes over from another, and keeps that
// one's host key as layers/makers/KEY_ID.pub to check the receipt.
//
// A claim's modification time is its last use.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/format/envelope.h"
#include "runtime/format/receipt.h"
#include "runtime/format/request.h"
#include "runtime/home/home.h"

namespace policyc {

inline constexpr std::size_t shortest_job_prefix = 8;

struct LayerClaim {
  Digest digest{};
  std::string tenant{};  // empty outside a gateway
  Digest bundle{};
  std::string output{};
  bool self_approved = false;
  std::string policy{};
  std::string job_id{};
  // Of the bundle and the request. A layer may hold a copy of anything in those that its maker
  // used, so these three also cover them, and theirs in turn.
  std::vector<Signer> signers{};
  std::vector<Digest> source_layers{};
  std::vector<Digest> source_bundles{};
  Size size{};  // as the quota counts it
};

struct StoredClaim {
  LayerClaim claim;
  std::string path;
  Timestamp used;
  bool is_withdrawn = false;
};

std::string tenant_of(const std::optional<ProposalOrigin>& origin);
// A file takes at least a page.
Size size_for_quota(const MadeLayer& layer);

// For each layer of a receipt that is accepted and in the log. Repeating it is harmless.
Result<> claim_layers(const Home& home, const Receipt& receipt, const Envelope& signed_receipt);

// For a layer in the store that `maker`, another member of this host's cluster, has made.
Result<> adopt_claim(const Home& home, const LayerClaim& claim, const Envelope& signed_receipt,
                     const PublicKey& maker);
bool has_adopted(const Home& home, const LayerClaim& claim);

std::string encode_claim(const LayerClaim& claim);
Result<LayerClaim> parse_claim(std::string_view text);

// What lets the request use the layer that it names for `rule`. Only a self-approved job may use
// what a self-approved job made.
Result<LayerClaim> find_claim(const Home& home, const Request& request, const LayerRule& rule,
                              bool is_self_approved);
void note_use(const Home& home, const LayerClaim& claim);

// Unverified, for upkeep. One that cannot be read is left out.
std::vector<StoredClaim> claims_on(const Home& home, const Digest& layer);
// The claims by which a job that is under way has a layer. Fails once they are withdrawn.
Result<std::vector<LayerClaim>> standing_claims(const Home& home, const std::string& tenant,
                                                const UsedLayer& layer);
// Withdraws the layers that the job made, and those made with them, and gives their claims. The
// same files are no better for having been made twice, so it covers all makers of that tenant.
Result<std::vector<LayerClaim>> withdraw_layers(const Home& home, const Receipt& maker);
Result<std::vector<LayerClaim>> withdraw_layers(const Home& home, const std::string& tenant,
                                                const std::vector<Digest>& layers);

// Checked against the key of the host that made the layer.
Result<Receipt> receipt_of_maker(const Home& home, const std::string& job_id, const Digest& layer);
// Of the jobs whose ids start with `job`, the earliest first.
Result<std::vector<Receipt>> receipts_of_makers(const Home& home, std::string_view job);

// `given` is a digest, or the id of the job that made the layer, or that id's first 8 digits.
Result<Digest> resolve_layer(const Home& home, const LayerRule& rule, std::string_view given,
                             const std::string& tenant);

// Those that came in the layers, each marked with its layer.
Result<std::vector<PackageRecord>> packages_in(const Home& home,
                                               const std::map<std::string, UsedLayer>& layers);

}  // namespace policyc
