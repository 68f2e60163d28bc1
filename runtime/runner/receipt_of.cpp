#include "runtime/runner/receipt_of.h"

#include <algorithm>
#include <set>
#include <utility>

namespace policyc::runner {
namespace {

template <typename T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void add_observed(Receipt& receipt, const acceptance::Observed& observed) {
  const supervisor::Observation& job = observed.job;
  const supervisor::NetworkAccount& network = observed.network;
  receipt.termination = job.termination;
  receipt.denials = joined(job.denials, network.denials);
  receipt.unlisted_denials = job.unlisted_denials + network.unlisted_denials;
  receipt.limit_events = joined(job.limit_events, network.limit_events);
  for (const auto& [command, count] : job.interruption.survivors.commands)
    receipt.killed_processes.push_back({command, count});
  receipt.decisions = network.decisions;
  receipt.unlisted_decisions = network.unlisted_decisions;
  receipt.uncertain_effects = network.uncertain_effects;
  receipt.fetched = observed.fetched;
  receipt.packages = network.packages;
  receipt.advisories = network.advisories;
  receipt.session = observed.session;
  receipt.usage = job.usage;
  receipt.usage.network_requests = network.network_requests;
  if (job.job_has_own_filter) {
    receipt.unobserved.emplace_back(
        "refused calls that a seccomp filter of the job's own answered first");
  }
}

void add_judged(Receipt& receipt, const acceptance::Judgement& judged) {
  receipt.verdicts = judged.verdicts;
  receipt.accepted = judged.accepted;
  for (const std::string& objection : judged.objections)
    receipt.termination.detail += ", but " + objection;
  receipt.leaks = judged.leaks;
  receipt.outputs = judged.outputs;
  receipt.output_findings = judged.output_findings;
  receipt.postconditions = judged.postconditions;
  receipt.exported_to = judged.exported_to;
  if (judged.accepted) receipt.made_layers = judged.stored.made.layers;
  std::set<std::pair<std::string, Digest>> downloaded;
  for (const PackageRecord& own : receipt.packages) downloaded.emplace(own.purl, own.digest);
  for (const PackageRecord& package : judged.stored.inherited_packages) {
    if (!downloaded.contains({package.purl, package.digest})) receipt.packages.push_back(package);
  }
  for (const std::string& control : judged.degraded) {
    if (std::ranges::count(receipt.degraded, control) == 0) receipt.degraded.push_back(control);
  }
}

void add_cleanup(Receipt& receipt, const Cleanup& cleanup) {
  receipt.cleanup_confirmed = cleanup.outcome.has_value();
  if (!cleanup.outcome) receipt.cleanup_detail = cleanup.outcome.error().text();
  receipt.credentials = cleanup.credentials;
  receipt.quarantine = cleanup.quarantine;
  receipt.ended = cleanup.ended;
}

}  // namespace

Receipt admitted_receipt(std::string attempt, Timestamp started,
                         const admission::JobIdentity& identity, Controls controls) {
  return {.attempt = std::move(attempt),
          .job_id = identity.job_id,
          .request_digest = identity.request_digest,
          .bundle_digest = identity.bundle_digest,
          .policy = identity.policy,
          .policy_version = identity.policy_version,
          .boundary = identity.boundary,
          .image_digest = identity.image_digest,
          .guest_digest = identity.guest_digest,
          .layers = identity.layers,
          .command = identity.command,
          .program_digest = identity.program_digest,
          .code = identity.code,
          .inputs = identity.inputs,
          .stdin_digest = identity.stdin_digest,
          .bundle_signers = identity.bundle_signers,
          .approvers = identity.approvers,
          .origin = identity.origin,
          .self_approved = identity.self_approved,
          .started = started,
          .enforced = std::move(controls.enforced),
          .degraded = std::move(controls.degraded),
          .unobserved = std::move(controls.unobserved),
          .cleanup_confirmed = true};
}

Receipt receipt_of(Receipt admitted, const acceptance::Observed& observed,
                   const acceptance::Judgement& judged, const Cleanup& cleanup,
                   std::vector<Cause> causes) {
  Receipt receipt = std::move(admitted);
  receipt.causes = std::move(causes);
  add_observed(receipt, observed);
  add_judged(receipt, judged);
  add_cleanup(receipt, cleanup);
  return receipt;
}

Receipt masked(Receipt receipt, const Redactor& redactor) {
  if (redactor.is_idle()) return receipt;
  const auto mask = [&](auto&... texts) { ((texts = redactor.masked(texts)), ...); };
  const auto mask_each = [&](std::vector<std::string>& texts) {
    for (std::string& text : texts) mask(text);
  };
  mask(receipt.termination.detail, receipt.cleanup_detail);
  mask_each(receipt.command);
  mask_each(receipt.output_findings);
  for (Denial& denial : receipt.denials) mask(denial.what, denial.call, denial.allowed_by);
  for (Cause& cause : receipt.causes) mask(cause.subject, cause.allowed_by);
  for (NetworkDecision& decision : receipt.decisions)
    mask(decision.method, decision.host, decision.url, decision.detail);
  for (UncertainEffect& effect : receipt.uncertain_effects)
    mask(effect.method, effect.url, effect.cause);
  for (CredentialRecord& credential : receipt.credentials) mask(credential.detail);
  for (FetchedFile& file : receipt.fetched) mask(file.url);
  for (KilledProcess& process : receipt.killed_processes) mask(process.command);
  for (Leak& leak : receipt.leaks) mask(leak.place);
  for (PostconditionResult& result : receipt.postconditions) mask(result.detail);
  for (OutputRecord& output : receipt.outputs) {
    mask(output.file.path);
    mask_each(output.file.findings);
  }
  return receipt;
}

}  // namespace policyc::runner
