// A runtime holds a lock on its journal for as long as it lives, so a journal that can be locked
// was abandoned. For each one, in this order:
//
//   revoke its credentials → kill and remove its cgroups → publish or remove its draft → receipt
//
// If the log has the attempt's receipt, only the steps before it were missing. If not, the attempt
// gets one now: `uncertain` if its approval was used, and `refused` if not. The journal goes only
// once every step has succeeded, so each of them must be safe to repeat.
#include "runtime/runner/recovery.h"

#include <algorithm>
#include <csignal>
#include <tuple>
#include <utility>

#include "runtime/acceptance/export.h"
#include "runtime/admission/single_use.h"
#include "runtime/base/process.h"
#include "runtime/evidence/alerts.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/journal.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/receipts.h"
#include "runtime/layers/claims.h"
#include "runtime/runner/receipt_of.h"
#include "runtime/runner/waiting_note.h"
#include "runtime/sandbox/linux/cgroup.h"
#include "runtime/secrets/credentials.h"
#include "runtime/supervisor/stop_requests.h"

namespace policyc::runner {
namespace {

// Longer than the longest search for changes and the longest inspection together. A runtime that
// takes longer still is killed.
constexpr Duration stop_patience = seconds(180);

bool has_used_approval(const Home& home, const Receipt& admitted) {
  return admission::attempt_that_used(home, admitted.job_id.value_or("")) == admitted.attempt;
}

// An attempt that used no approval may have no record at all, so the search ends at its own start.
// A clock that was set back can then hide only a refusal, which is recorded a second time.
Result<evidence::RecordedAttempt> recorded_of(const Home& home, const Receipt& admitted) {
  const auto since =
      has_used_approval(home, admitted) ? std::nullopt : std::optional(admitted.started);
  return evidence::find_attempt(home, admitted.attempt, since);
}

Result<> both(const Result<>& first, const Result<>& second) {
  if (first || second) return first ? second : first;
  return fail("{}; {}", first.error().text(), second.error().text());
}

Result<> remove_cgroups(const evidence::RunningJob& job) {
  for (const std::string& cgroup : job.cgroups) TRY(sandbox::remove_left_cgroups(cgroup));
  return {};
}

Result<> settle_draft(const Home& home, const evidence::RunningJob& job,
                      const std::optional<Receipt>& receipt) {
  const std::string exported_to = receipt ? receipt->exported_to.value_or("") : "";
  if (exported_to == job.draft || !path_exists(job.draft)) return {};
  if (exported_to != job.out || evidence::is_invalidated(home, *receipt))
    return remove_tree(job.draft);
  // With a receipt in the log only the move was missing, unless a power cut tore the files.
  return acceptance::finish_publishing({job.out, job.draft}, *receipt);
}

// The receipt of an attempt whose runtime died. Of the job's run, only `unanswered` is known.
Receipt late_receipt(Receipt admitted, bool may_have_started,
                     std::vector<UncertainEffect> unanswered, Cleanup cleanup) {
  const Termination end{.reason = may_have_started ? EndReason::uncertain : EndReason::refused,
                        .detail = may_have_started ? "the runtime died, and the job with it"
                                                   : "the runtime died before the job started"};
  for (UncertainEffect& effect : unanswered) effect.cause = end.detail;
  cleanup.ended = current_time();
  return receipt_of(
      std::move(admitted),
      {.job = {.termination = end}, .network = {.uncertain_effects = std::move(unanswered)}},
      {.verdicts = {.execution = may_have_started ? Verdict::fail : Verdict::skipped}}, cleanup);
}

// Returns what to tell the operator.
Result<std::string> record_late(const Home& home, const HostSettings& settings, Receipt receipt) {
  {
    evidence::LockedLog log = TRY(evidence::LockedLog::open(home));
    receipt = TRY(evidence::record_receipt(home, log, std::move(receipt))).receipt;
  }
  const auto alerted = evidence::raise_alerts(home, settings.alert, receipt);
  return receipt.termination.detail + (alerted ? "" : "; " + alerted.error().text());
}

// The command in today's host.json comes first, so that an operator can mend one that fails.
secrets::Outcome revoke_abandoned(const Home& home, const HostSettings& settings,
                                  evidence::Journal& journal, const evidence::RunningJob& job) {
  std::vector<evidence::JournaledCredential> credentials = job.credentials;
  for (evidence::JournaledCredential& credential : credentials) {
    const auto secret = settings.secrets.find(credential.record.secret);
    if (!credential.revoke.empty() && secret != settings.secrets.end())
      credential.revoke = secret->second.revoke.value_or(credential.revoke);
  }
  return secrets::revoke_credentials(home, journal, job.admitted, std::move(credentials));
}

Result<std::string> reconcile(const Home& home, const HostSettings& settings,
                              evidence::Journal& journal, const evidence::RunningJob& job) {
  // First, because a broken log must not keep a credential alive.
  const secrets::Outcome revoked = revoke_abandoned(home, settings, journal, job);
  const Result<> removed = both(revoked.result, remove_cgroups(job));
  const auto recorded = recorded_of(home, job.admitted);
  if (!recorded) return Failure(both(removed, Failure(recorded.error())).error());
  const Result<> cleaned = both(removed, settle_draft(home, job, recorded->receipt));
  // A layer that cannot be claimed any more is only lost.
  if (recorded->receipt && !evidence::is_invalidated(home, *recorded->receipt))
    std::ignore = claim_layers(home, *recorded->receipt, recorded->envelope);
  std::string done = "its clean-up is now complete";
  if (!recorded->receipt) {
    const bool may_have_started = recorded->start || has_used_approval(home, job.admitted);
    Receipt receipt = late_receipt(recorded->start.value_or(job.admitted), may_have_started,
                                   job.unanswered, {cleaned, revoked.records});
    receipt.session = job.session;
    receipt.packages = job.packages;
    done = TRY(record_late(home, settings, std::move(receipt)));
  }
  TRY(cleaned);
  for (const CredentialRecord& record : revoked.records) {
    if (record.revoked) done += fmt::format("; the secret `{}` is revoked", record.secret);
  }
  return done;
}

void add(Recovery& recovery, std::string_view verb, const Receipt& admitted,
         const Result<std::string>& result) {
  recovery.lines.push_back(fmt::format("{}{} job {}: {}", result ? "" : "not ", verb,
                                       admitted.job_id.value_or(""),
                                       result ? *result : result.error().text()));
  recovery.is_complete = recovery.is_complete && result;
}

// The lock is asked about again once the process is open, in case its number has been reused. A
// holder with another number is only reconciling, or is in another pid namespace.
Result<Fd> open_runtime(const Home& home, const evidence::ObservedJob& observed) {
  const auto is_held_by_runtime = [&](const evidence::ObservedJob& other) {
    return other.job.admitted.attempt == observed.job.admitted.attempt &&
           other.lock_holder == other.job.process;
  };
  if (!is_held_by_runtime(observed))
    return fail("its runtime is not in this pid namespace, or it is being reconciled");
  auto process = open_process(*observed.lock_holder);
  if (!process || std::ranges::none_of(TRY(evidence::observe_running(home)), is_held_by_runtime))
    return Fd();
  return process;
}

Result<std::string> wait_for_end(const Home& home, const Receipt& admitted, const Fd& runtime) {
  const bool ended = wait_until(stop_patience, [&] {
    return !evidence::has_journal(home, admitted.attempt) || wait_readable(runtime.get(), {});
  });
  if (ended) {
    const auto recorded = recorded_of(home, admitted);
    if (recorded && recorded->receipt && recorded->receipt->accepted)
      return fail("it had already been accepted");
    return admitted.policy;
  }
  std::ignore = send_signal(runtime.get(), SIGKILL);
  wait_readable(runtime.get(), stop_patience);
  return "its runtime did not answer, and was killed";
}

}  // namespace

Recovery reconcile_abandoned(const Home& home, const HostSettings& settings) {
  secrets::scrub_secret_variables(settings);
  const auto attempts = evidence::running_attempts(home);
  if (!attempts) return {{"not reconciled: " + attempts.error().text()}, false};
  Recovery recovery;
  for (const std::string& attempt : *attempts) {
    auto journal = evidence::Journal::claim_abandoned(home, attempt);
    if (!journal) continue;
    // Its first line is written whole before anything is made, so a torn one stands for nothing.
    const auto job = journal->read();
    const auto done = job ? reconcile(home, settings, *journal, *job) : Result<std::string>();
    if (job) add(recovery, "reconciled", job->admitted, done);
    if (done) journal->remove();
  }
  return recovery;
}

Result<Recovery> reconcile_everything(const Home& home, const HostSettings& settings) {
  remove_abandoned_sandboxes(home);
  Recovery recovery = reconcile_abandoned(home, settings);
  for (const std::string& attempt : TRY(evidence::attempts_without_receipt(home))) {
    // A journal goes only after the receipt is written, so these two looks, in this order,
    // tell a job that has just ended from one that was lost.
    if (evidence::has_journal(home, attempt)) continue;
    const auto admitted = TRY(evidence::find_attempt(home, attempt)).start;
    if (!admitted) continue;
    add(recovery, "reconciled", *admitted,
        record_late(home, settings, late_receipt(*admitted, true, {}, {})));
  }
  return recovery;
}

Result<Recovery> stop_jobs(const Home& home, const std::optional<std::string>& job,
                           bool preserve_scratch) {
  auto running = TRY(evidence::observe_running(home));
  std::erase_if(running, [&](const evidence::ObservedJob& observed) {
    return job && (job->size() < 8 || !observed.job.admitted.job_id.value_or("").starts_with(*job));
  });
  if (job && running.empty())
    return fail("no running job's id starts with the 8 or more digits `{}`", *job);

  // All are told before any is waited for.
  Recovery stopped;
  std::vector<std::pair<const Receipt*, Fd>> told;
  for (const evidence::ObservedJob& observed : running) {
    auto runtime = observed.lock_holder ? open_runtime(home, observed) : Fd();
    if (!runtime) add(stopped, "stopped", observed.job.admitted, Failure(runtime.error()));
    if (!runtime || !*runtime) continue;
    std::ignore =
        send_signal(runtime->get(), preserve_scratch ? supervisor::stop_and_preserve_signal
                                                     : supervisor::stop_signal);
    std::ignore = send_signal(runtime->get(), SIGCONT);
    told.emplace_back(&observed.job.admitted, std::move(*runtime));
  }
  for (const auto& [admitted, runtime] : told)
    add(stopped, "stopped", *admitted, wait_for_end(home, *admitted, runtime));

  // A mistake in host.json must not disable the kill switch.
  const Recovery rest =
      reconcile_abandoned(home, read_host_settings(home).value_or(HostSettings{}));
  stopped.lines.insert(stopped.lines.end(), rest.lines.begin(), rest.lines.end());
  stopped.is_complete = stopped.is_complete && rest.is_complete;
  return stopped;
}

}  // namespace policyc::runner
