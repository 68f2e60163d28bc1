#include "runtime/gateway/core/approval.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/admission/signers.h"
#include "runtime/gateway/core/trouble.h"
#include "runtime/base/file.h"

namespace policyc::gateway {
namespace {

constexpr std::string_view rejection_mark = "rejected:";

}  // namespace

Result<> check_approved(const Offers& offers, const JobRecord& record) {
  const JobFolder folder(offers.config, record.id);
  const auto request = read_envelope(folder.request(), request_payload_type);
  if (!request || digest_of(request->payload) != record.request_digest) {
    return fail("the request's file is no longer the one that was frozen");
  }
  const admission::TrustStore trust = TRY(admission::read_trust(offers.config.home));
  admission::Signatures signatures = TRY(admission::check_signatures(*request, trust, "request"));
  // A role given to our key since the start must not let it stand in for a person.
  const auto own = signatures.roles_by_key.find(offers.key.public_key().id());
  if (own != signatures.roles_by_key.end()) own->second = {gateway_role};
  TRY(admission::fill_roles(signatures, offers.by_name.at(record.policy).bundle.approval.require, "request"));
  return {};
}

std::optional<Decision> read_decision(const JobFolder& folder) {
  const auto text = read_link(AT_FDCWD, folder.decision());
  if (!text) return std::nullopt;
  if (!text->starts_with(rejection_mark)) return Decision{};
  return Decision{true, text->substr(rejection_mark.size())};
}

Result<Decision> decide(const JobFolder& folder, const Decision& decision) {
  const std::string text =
      decision.is_rejection ? std::string(rejection_mark) + decision.reason : "approved";
  if (symlink(text.c_str(), folder.decision().c_str()) == 0) return decision;
  if (errno != EEXIST) return fail_errno("cannot record the decision");
  if (auto earlier = read_decision(folder)) return std::move(*earlier);
  return fail("cannot read the earlier decision");
}

Result<std::vector<JobRecord>> waiting_jobs(const GatewayConfig& config) {
  std::vector<JobRecord> waiting;
  if (!path_exists(jobs_folder(config))) return waiting;
  for (const std::string& id : TRY(list_folder(jobs_folder(config)))) {
    if (!is_job_id(id)) continue;
    const JobFolder folder(config, id);
    auto record = read_job_record(folder);
    if (!record && record.error().system_code != ENOENT) print_trouble(Failure(record.error()));
    if (!record) continue;
    if (record->state == JobState::waiting && record->expires > current_time() &&
        !read_decision(folder)) {
      waiting.push_back(std::move(*record));
    }
  }
  std::ranges::sort(waiting, {}, &JobRecord::created);
  return waiting;
}

}  // namespace policyc::gateway
