#include "runtime/gateway/cluster/revocations.h"

#include <fcntl.h>

#include <algorithm>
#include <ranges>

#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/trust_changes.h"
#include "runtime/gateway/store/job_record.h"
#include "runtime/home/trust_store.h"
#include "runtime/layers/claims.h"

namespace policyc::gateway::cluster {
namespace {

constexpr const char* revoking_statement = "select revoke_for_all($1, $2, $3)";
constexpr Duration recording_patience = seconds(60);

Result<std::vector<Revocation>> revocations_in(const Home& home) {
  const TrustStore trust = TRY(read_trust(home));
  std::vector<Revocation> found;
  for (const auto& [id, key] : trust.keys) {
    if (key.revoked) found.push_back({Revoked::key, id, key.pem});
  }
  for (const Digest& bundle : trust.revoked_bundles)
    found.push_back({Revoked::bundle, to_string(bundle)});
  if (!path_exists(home.invalidated())) return found;
  for (std::string& job : TRY(list_folder(home.invalidated()))) {
    if (is_job_id(job)) found.push_back({Revoked::job, std::move(job)});
  }
  return found;
}

Result<std::vector<Revocation>> lacking_in(const Home& home, std::vector<Revocation> revocations) {
  std::set<std::pair<Revoked, std::string>> present;
  for (Revocation& it : TRY(revocations_in(home))) present.emplace(it.kind, std::move(it.subject));
  std::erase_if(revocations,
                [&](const Revocation& it) { return present.contains({it.kind, it.subject}); });
  return revocations;
}

Result<std::vector<LayerClaim>> withdraw_layers_of(const Home& home, const Revocation& job) {
  const auto words = split(job.detail, ' ');
  std::vector<Digest> layers;
  for (const std::string_view digest : words | std::views::drop(1))
    layers.push_back(TRY(parse_digest(fmt::format("sha256:{}", digest))));
  return withdraw_layers(home, std::string(words.front()), layers);
}

Result<> record_revocation(const Home& home, const Revocation& revocation) {
  if (revocation.kind == Revoked::bundle)
    return evidence::revoke_bundle(home, TRY(parse_digest(revocation.subject)));
  if (revocation.kind == Revoked::key)
    return evidence::revoke_any_key(home, TRY(parse_public_key(revocation.detail)));
  if (!is_job_id(revocation.subject))
    return fail("`{}` is no job's id", shortened(revocation.subject, 80));
  // Like a revocation, it must hold even if the log is broken.
  const Result<> recorded = evidence::record_event(home, evidence::Event::invalidated,
                                                   Json::Object{{"job_id", revocation.subject}});
  TRY(make_folders(home.invalidated(revocation.subject), 0700));
  return recorded;
}

}  // namespace

Result<> record_revocations(const Home& home, const std::vector<Revocation>& revocations) {
  Result<> all;
  for (const Revocation& revocation : revocations) {
    if (auto recorded = record_revocation(home, revocation); !recorded) all = std::move(recorded);
  }
  return all;
}

Result<> put_revocation(Database& database, const Revocation& revocation) {
  TRY(database.run(revoking_statement,
                   {name_in(revocation.kind), revocation.subject, revocation.detail}));
  return {};
}

Result<> RevocationExchange::receive(Connection& connection) {
  const Rows rows = TRY(connection.run(
      "select kind, subject, detail, number from revocations where number > $1 order by number",
      {in_force_}));
  std::vector<Revocation> news;
  for (const Row& row : rows)
    news.push_back({TRY(decode<Revoked>(row.text(0))), row.text(1), row.text(2)});
  const std::vector<Revocation> lacking = TRY(lacking_in(home_, news));
  for (const Revocation& revocation : lacking) {
    if (revocation.kind != Revoked::job) continue;
    // This home may have made a layer with a withdrawn one since, and sent it.
    for (const LayerClaim& claim : TRY(withdraw_layers_of(home_, revocation)))
      TRY(connection.run("delete from layers where job = $1 and digest = $2",
                         {claim.job_id, claim.digest.hex()}));
  }
  if (!lacking.empty()) {
    const Result<> recorded = run_program(
        {TRY(program_folder()) + "/policygate", "cluster", "record", "--home", home_.path()},
        canonical_json(encode(lacking)), recording_patience, "/");
    if (!TRY(lacking_in(home_, lacking)).empty())
      return fail("a revocation cannot be put into force: {}",
                  recorded ? "it was undone" : recorded.error().message);
  }
  for (Revocation& revocation : news)
    shared_.emplace(revocation.kind, std::move(revocation.subject));
  if (!rows.empty()) in_force_ = rows.back().number(3);
  return {};
}

Result<> RevocationExchange::exchange(Connection& connection, std::uint64_t count) {
  if (count != in_force_) TRY(receive(connection));
  std::string version =
      file_version(AT_FDCWD, home_.trust()) + "/" + file_version(AT_FDCWD, home_.invalidated());
  if (version == sent_version_) return {};
  for (const Revocation& revocation : TRY(revocations_in(home_))) {
    if (shared_.contains({revocation.kind, revocation.subject})) continue;
    TRY(connection.run(revoking_statement,
                       {name_in(revocation.kind), revocation.subject, revocation.detail}));
  }
  sent_version_ = std::move(version);
  return receive(connection);
}

}  // namespace policyc::gateway::cluster
