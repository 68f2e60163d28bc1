#include "runtime/gateway/cluster/layers.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/base/path.h"
#include "runtime/base/random.h"
#include "runtime/base/text.h"
#include "runtime/gateway/cluster/blobs.h"
#include "runtime/gateway/cluster/parcel.h"
#include "runtime/gateway/store/warnings.h"
#include "runtime/layers/claims.h"
#include "runtime/layers/store.h"

namespace policyc::gateway::cluster {
namespace {

// A later job that made the same layer has replaced the claim with its own, which differs in its
// id.
std::optional<LayerClaim> claim_for(const Home& home, const Receipt& maker,
                                    const MadeLayer& layer) {
  for (StoredClaim& stored : claims_on(home, layer.digest)) {
    LayerClaim& claim = stored.claim;
    if (stored.is_withdrawn || claim.tenant != tenant_of(maker.origin) ||
        claim.bundle != maker.bundle_digest || claim.output != layer.output || claim.self_approved)
      continue;
    claim.job_id = maker.job_id.value();
    return std::move(claim);
  }
  return std::nullopt;
}

Result<> put_tree(Database& database, const std::string& tenant, const Digest& digest,
                  const OpenImage& layer) {
  if (!TRY(database.run("update blobs set touched = now() "
                        "where tenant = $1 and kind = 'layer' and name = $2 and not is_discarded "
                        "returning id",
                        {tenant, digest.hex()}))
           .empty())
    return {};
  BlobWriter blob(database, {tenant, "layer"});
  const Fd root = TRY(open_at(layer.root.get(), ".", O_RDONLY | O_DIRECTORY));
  TRY(write_parcel(
      root.get(), [](const std::string& /*name*/) { return true; },
      [&](std::string_view piece) { return blob.add(piece); }));
  return blob.finish(digest.hex());
}

// The store names a tree by its contents, so one that was changed on the way is never claimed.
Result<NewLayers> fetch_tree(Database& database, const Home& home, const LayerClaim& claim,
                             const std::string& draft) {
  const auto source = TRY(read_blob(database, {claim.tenant, "layer"}, claim.digest.hex()));
  if (!source) return fail("the database no longer has the layer {}", to_string(claim.digest));
  TRY(make_folders(draft, 0700));
  std::vector<LeftLayer> unpacked;
  unpacked.push_back({{.output = claim.output}, TRY(open_file(draft, O_RDONLY | O_DIRECTORY))});
  TRY(unpack_parcel(*source, unpacked.front().folder.get()));
  NewLayers stored = TRY(store_layers(home, unpacked, claim.tenant, {largest_quantity}));
  if (stored.layers.front().digest == claim.digest) return stored;
  return fail("the database's copy of the layer {} has changed", to_string(claim.digest));
}

Result<> fetch_layer(Database& database, const Home& home, const StateFolder& state,
                     const LayerClaim& claim) {
  const Row row =
      TRY(database.run_for_row("select receipt, host_key from layers join members on id = owner "
                               "where job = $1 and output = $2",
                               {claim.job_id, claim.output}));
  Result<NewLayers> fetched;
  // While either is held, the layer cannot be cleared away before its claim.
  const auto present = open_layer(home, claim.digest, StampCheck::sample);
  if (!present) {
    const std::string draft = join_path(state.copies(), "layer-" + random_hex(8));
    fetched = fetch_tree(database, home, claim, draft);
    warn_if_failed(remove_tree(draft));
  }
  if (!fetched) return Failure(fetched.error());
  TRY(adopt_claim(home, claim, TRY(parse_envelope(row.text(0))),
                  TRY(parse_public_key(row.text(1)))));
  // An invalidation that came meanwhile found no claim here to withdraw.
  const auto standing = database.run("select from layers where job = $1 and output = $2",
                                     {claim.job_id, claim.output});
  if (standing && !standing->empty()) return {};
  TRY(withdraw_layers(home, claim.tenant, {claim.digest}));
  if (!standing) return Failure(standing.error());
  return of_kind(ErrorKind::invalid_proposal, fail("it has just been withdrawn"));
}

}  // namespace

Result<> put_layers(Database& database, const Home& home, const JobFolder& folder,
                    const Receipt& receipt) {
  for (const MadeLayer& made : receipt.accepted ? receipt.made_layers : std::vector<MadeLayer>()) {
    const auto claim = claim_for(home, receipt, made);
    const auto layer = open_layer(home, made.digest, StampCheck::all);
    if (!claim || !layer || path_exists(home.invalidated(claim->job_id))) continue;
    TRY(put_tree(database, claim->tenant, made.digest, *layer));
    std::vector<std::string> sources;
    sources.reserve(claim->source_layers.size());
    for (const Digest& source : claim->source_layers) sources.push_back(source.hex());
    TRY(database.run(
        "insert into layers (job, output, tenant, digest, sources, size, owner, claim, receipt) "
        "values ($1, $2, $3, $4, $5, $6, $7, $8, $9) on conflict do nothing",
        {claim->job_id, claim->output, claim->tenant, made.digest.hex(), sources, claim->size,
         TRY(home.read_public_key()).id(), Bytes{encode_claim(*claim)},
         Bytes{TRY(read_file(folder.receipt(), envelope_size_limit))}}));
    // It may have been withdrawn while it was sent.
    if (!claim_for(home, receipt, made)) TRY(forget_layer(database, claim->job_id, made.digest));
  }
  return {};
}

Result<> fetch_layers(Database& database, const Home& home, const StateFolder& state,
                      const std::string& tenant, const std::string& given) {
  const Result<Digest> digest = parse_digest(given);
  Rows rows;
  if (digest) {
    rows = TRY(database.run(
        "update layers set used = now() where tenant = $1 and digest = $2 returning claim",
        {tenant, digest->hex()}));
  } else if (given.size() >= shortest_job_prefix && is_lower_hex(given, given.size())) {
    rows =
        TRY(database.run("update layers set used = now() where tenant = $1 and job >= $2 and job < "
                         "$2 || 'g' returning claim",
                         {tenant, given}));
  }
  if (rows.empty()) {
    return of_kind(
        ErrorKind::invalid_proposal,
        fail("`{}` names no layer that an accepted job of this tenant made, or that has been "
             "withdrawn or pruned",
             shortened(given, 100)));
  }
  for (const Row& row : rows) {
    const LayerClaim claim = TRY(parse_claim(row.text(0)));
    if (!has_adopted(home, claim) && !path_exists(home.invalidated(claim.job_id)))
      TRY(fetch_layer(database, home, state, claim));
  }
  return {};
}

Result<Size> size_of_layers(Database& database, const std::string& tenant) {
  return Size{
      TRY(database.run_for_row(
              "select sum(size)::bigint from "
              "(select max(size) as size from layers where tenant = $1 group by digest) as each",
              {tenant}))
          .number(0)};
}

Result<> forget_layer(Database& database, const std::string& job_id, const Digest& layer) {
  TRY(database.run("delete from layers where job = $1 and digest = $2", {job_id, layer.hex()}));
  return {};
}

}  // namespace policyc::gateway::cluster
