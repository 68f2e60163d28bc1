// The end of an attempt. Nothing is published until its receipt is in the log:
//
//   lock the log → last look for a stop → sign and append → publish the draft → claim the layers →
//   alerts
//
// If the log cannot take the receipt, the draft is removed, and the caller gets a receipt that is
// signed but not accepted. If the draft cannot be published, a second receipt takes the first one's
// place. A crash at any point leaves the journal, from which recovery.cpp finishes the work.
#include <optional>
#include <utility>

#include "runtime/evidence/alerts.h"
#include "runtime/evidence/health.h"
#include "runtime/evidence/receipts.h"
#include "runtime/layers/claims.h"
#include "runtime/runner/phases.h"

namespace policyc::runner {
namespace {

int exit_status_of(const Receipt& receipt) {
  if (receipt.accepted) return 0;
  const Termination& end = receipt.termination;
  if (!receipt.cleanup_confirmed) return refused_status;
  switch (end.reason) {
    case EndReason::refused:
    case EndReason::uncertain:
      return refused_status;
    case EndReason::time:
    case EndReason::cpu_time:
    case EndReason::memory:
    case EndReason::log:
    case EndReason::stopped:
      return stopped_status;
    case EndReason::syscall:
    case EndReason::folder:
      return not_accepted_status;
    case EndReason::signalled:
      return 128 + static_cast<int>(end.signal.value_or(0));
    case EndReason::exited:
      break;
  }
  const auto own = static_cast<int>(end.exit_code.value_or(0));
  return own == 0 || own == stopped_status || own == refused_status ? not_accepted_status : own;
}

struct Recorded {
  Receipt receipt;                   // it has a `log_head` exactly if it is in the log
  std::optional<Envelope> envelope;  // none if it could not even be signed
};

// Holds the values that make the receipt, since they can still change until it is signed.
class Recorder {
 public:
  Recorder(Attempt& attempt, const HostSettings& settings, const Supervised& run,
           acceptance::Judgement judged, std::vector<Cause> causes, Cleanup cleanup)
      : attempt_(attempt),
        settings_(settings),
        run_(run),
        observed_(run.observed),
        judged_(std::move(judged)),
        causes_(std::move(causes)),
        cleanup_(std::move(cleanup)) {}

  Recorded log_and_publish() {
    Recorded first = log();
    if (!judged_.exported_to) return first;
    const acceptance::ExportPlace& place = attempt_.destinations.export_place();
    const Result<> published = acceptance::publish_draft(place);
    if (published) return first;
    // The second receipt says where the files are.
    attempt_.failures.push_back(published.error().text());
    judged_.accepted = false;
    judged_.exported_to = place.draft;
    judged_.objections.emplace_back("its outputs could not be delivered");
    return log();
  }

 private:
  Recorded log() {
    const Home& home = attempt_.options.home;
    // Refusals must not grow a log that is at its quota.
    if (!attempt_.journal && !evidence::check_log_quota(home, settings_.evidence_bytes))
      return sign_only();
    auto locked = evidence::LockedLog::open(home);
    // After the wait for the lock, so that the kill switch holds until the receipt is signed.
    if (judged_.verdicts.execution == Verdict::pass && attempt_.failures.empty()) {
      if (const auto& cause = attempt_.stop_requests.check()) stop_late(*cause);
    }
    auto logged =
        locked ? evidence::record_receipt(home, *locked, receipt()) : Failure(locked.error());
    if (logged) return {std::move(logged->receipt), std::move(logged->envelope)};
    withhold_outputs();
    attempt_.failures.push_back(logged.error().text());
    return sign_only();
  }

  [[nodiscard]] Recorded sign_only() const {
    auto unlogged = evidence::sign_unrecorded_receipt(attempt_.options.home, receipt());
    if (!unlogged) return {receipt(), std::nullopt};
    return {std::move(unlogged->receipt), std::move(unlogged->envelope)};
  }

  void stop_late(const std::string& cause) {
    observed_.job.termination.reason = EndReason::stopped;
    observed_.job.termination.detail = cause;
    judged_.verdicts.execution = Verdict::fail;
    judged_.objections.clear();
    withhold_outputs();
  }

  void withhold_outputs() {
    if (auto removed = attempt_.destinations.remove_draft(); !removed) cleanup_.outcome = removed;
    judged_ = acceptance::withheld(std::move(judged_));
  }

  [[nodiscard]] Receipt receipt() const {
    return masked(receipt_of(run_.receipt_at_start, observed_, judged_, cleanup_, causes_),
                  run_.redactor);
  }

  Attempt& attempt_;
  const HostSettings& settings_;
  const Supervised& run_;
  acceptance::Observed observed_;
  acceptance::Judgement judged_;
  std::vector<Cause> causes_;
  Cleanup cleanup_;
};

// The journal stays for `reconcile` while anything is owed. An attempt that used no approval owes
// the log nothing.
void close_journal(Attempt& attempt, bool has_used_approval, const Receipt& receipt) {
  const bool owes_receipt = has_used_approval && !receipt.log_head;
  if (attempt.journal && !owes_receipt && receipt.cleanup_confirmed) attempt.journal->remove();
  attempt.journal.reset();
}

bool is_refusal(const Receipt& receipt) { return receipt.termination.reason == EndReason::refused; }

void write_receipt_file(Attempt& attempt, const Recorded& recorded) {
  if (!recorded.envelope || !attempt.options.receipt_file) return;
  const std::string& path = *attempt.options.receipt_file;
  if (!is_refusal(recorded.receipt) || attempt.destinations.may_take_refusal(path)) {
    if (const auto written = replace_file(path, encode_envelope(*recorded.envelope)); !written)
      attempt.failures.push_back(written.error().text());
    return;
  }
  std::string warning = path + (path_exists(path) ? " is unchanged" : " is not written");
  if (recorded.receipt.log_head)
    warning += fmt::format("; `policyrun show {}` has this refusal", attempt.id);
  attempt.warnings.push_back(std::move(warning));
}

}  // namespace

RunOutcome record(Attempt& attempt, const HostSettings& settings, const Supervised& run,
                  acceptance::Judgement judged, std::vector<Cause> causes, Cleanup cleanup) {
  cleanup.ended = current_time();
  const auto layer_locks = std::move(judged.stored.made.locks);
  Recorded recorded =
      Recorder(attempt, settings, run, std::move(judged), std::move(causes), std::move(cleanup))
          .log_and_publish();
  const Receipt& receipt = recorded.receipt;
  if (const auto claimed = recorded.envelope
                               ? claim_layers(attempt.options.home, receipt, *recorded.envelope)
                               : Result<>();
      !claimed)
    attempt.failures.push_back(claimed.error().text());
  if (const auto raised = evidence::raise_alerts(attempt.options.home, settings.alert, receipt);
      !raised)
    attempt.warnings.push_back(raised.error().text());
  close_journal(attempt, run.has_used_approval, receipt);

  // The job's fate is settled. What follows may block on a pipe, so a signal may now end us.
  attempt.stop_requests.release();
  write_receipt_file(attempt, recorded);
  if (is_refusal(receipt)) attempt.destinations.remove_new_folders();
  attempt.destinations.deliver_remaining_log(attempt.stop_requests);

  const int status = attempt.failures.empty() ? exit_status_of(receipt) : refused_status;
  return {std::move(recorded.receipt), std::move(attempt.failures), std::move(attempt.warnings),
          status};
}

}  // namespace policyc::runner
