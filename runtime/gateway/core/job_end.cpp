#include "runtime/gateway/core/job_end.h"

#include <algorithm>
#include <cstdio>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/admission/single_use.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/evidence/journal.h"
#include "runtime/evidence/receipts.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway {
namespace {

constexpr Duration journal_patience = seconds(1);

StateChange uncertain(std::string_view cause) {
  return {JobState::uncertain,
          fmt::format("it was interrupted, may have had effects, and will not be run again: {}",
                      cause)};
}

StateChange after_no_start(Interruption interruption, const std::optional<Receipt>& refusal,
                           const std::string& last_message) {
  if (interruption == Interruption::shutdown || interruption == Interruption::crash)
    return {JobState::queued};
  StateChange change = interruption == Interruption::cancel
                           ? cancelled_before_start()
                           : not_started(refusal ? refusal->termination.detail : last_message);
  if (refusal) change.attempt = refusal->attempt;
  return change;
}

// The job's attempts that have a journal: they are running, or were abandoned.
Result<std::vector<evidence::ObservedJob>> observe_attempts(const Home& home,
                                                            const std::string& id) {
  std::vector<evidence::ObservedJob> attempts = TRY(evidence::observe_running(home));
  std::erase_if(attempts, [&](const auto& other) { return other.job.admitted.job_id != id; });
  return attempts;
}

// If the journals cannot be read, only a job that never started is sure to be.
bool is_left_alone(const Home& home, const std::string& id) {
  const auto attempts = observe_attempts(home, id);
  if (!attempts) return !admission::attempt_that_used(home, id);
  return std::ranges::none_of(*attempts,
                              [](const auto& attempt) { return attempt.lock_holder.has_value(); });
}

bool lacks_receipt(const Offers& offers, const JobRecord& record) {
  const auto attempt = admission::attempt_that_used(offers.config.home, record.id);
  return attempt && !find_job_receipt(offers, record, *attempt).value_or(std::nullopt);
}

// False if another process is still at work on the job. Any `policyrun` may have begun to
// reconcile it.
bool clean_up(const Offers& offers, const client::Policyrun& policyrun, const JobRecord& record,
              Instant since) {
  const Home& home = offers.config.home;
  const auto is_alone = [&] { return is_left_alone(home, record.id); };
  for (int tries = 0; wait_until(time_until(since + journal_patience), is_alone); ++tries) {
    const auto attempts = observe_attempts(home, record.id);
    const bool has_journal = attempts && !attempts->empty();
    if (tries == 2 || !(has_journal || lacks_receipt(offers, record))) return is_alone();
    // Reading the whole log is needed only where a power cut took the journal.
    warn_if_failed(has_journal ? policyrun.stop(home.path(), record.id)
                               : policyrun.reconcile(home.path()));
    since = monotonic_time();
  }
  return false;
}

// `reconcile` knows of a draft only from the journal, which a power cut can take.
void settle_draft(const JobFolder& folder, const std::string& attempt, bool is_due) {
  const std::string draft = join_path(folder.path, ".policyrun-" + attempt);
  if (!is_due || std::rename(draft.c_str(), folder.out().c_str()) != 0)
    warn_if_failed(remove_tree(draft));
}

}  // namespace

StateChange not_started(const std::string& reason) {
  return {JobState::rejected, "the host did not start it: " + reason};
}

StateChange cancelled_before_start() { return {JobState::cancelled, "it never started"}; }

std::optional<Receipt> read_receipt_copy(const Offers& offers, const JobRecord& record) {
  const auto envelope =
      read_envelope(offers.config.state.folder_of(record).receipt(), receipt_payload_type);
  if (!envelope) return std::nullopt;
  auto receipt = evidence::verify_receipt(*envelope, record.copied_from.value_or(offers.host_key));
  if (!receipt || !receipt->log_head || receipt->request_digest != record.request_digest)
    return std::nullopt;
  return std::move(*receipt);
}

Result<std::optional<Receipt>> find_job_receipt(const Offers& offers, const JobRecord& record,
                                                const std::string& attempt) {
  if (auto copy = read_receipt_copy(offers, record); copy && copy->attempt == attempt) return copy;
  if (record.copied_from) return std::nullopt;
  evidence::RecordedAttempt recorded = TRY(evidence::find_attempt(offers.config.home, attempt));
  if (!recorded.receipt) return std::nullopt;
  std::ignore = overwrite_file(offers.config.state.job(record.id).receipt(),
                               encode_envelope(recorded.envelope));
  return std::move(recorded.receipt);
}

JobEnd end_from_receipt(const Receipt& receipt, Interruption interruption) {
  const Termination& end = receipt.termination;
  const bool was_cut_short = end.reason == EndReason::stopped || end.reason == EndReason::refused;
  StateChange change{JobState::finished};
  if (end.reason == EndReason::uncertain) {
    change = uncertain(end.detail);
  } else if (was_cut_short && interruption == Interruption::cancel) {
    change = {JobState::cancelled, "it was stopped while it ran, and may have had effects"};
  } else if (end.reason == EndReason::refused) {
    change = {JobState::rejected, "the host refused it: " + end.detail};
  } else if (was_cut_short && interruption != Interruption::none) {
    change = uncertain("the gateway stopped while it ran");
  }
  change.attempt = receipt.attempt;
  return {std::move(change), receipt.accepted};
}

// The runner writes the copy last of all, so with one there is nothing left to wait for.
std::optional<JobEnd> end_from_receipt_copy(const Offers& offers, const JobRecord& record,
                                            Interruption interruption) {
  const auto copy = read_receipt_copy(offers, record);
  if (!copy || admission::attempt_that_used(offers.config.home, record.id) != copy->attempt)
    return std::nullopt;
  return end_from_receipt(*copy, interruption);
}

std::optional<JobEnd> end_from_evidence(const Offers& offers, const client::Policyrun& policyrun,
                                        const JobRecord& record, Interruption interruption,
                                        const std::string& last_message, Instant since) {
  const auto copy = read_receipt_copy(offers, record);
  if (!clean_up(offers, policyrun, record, since)) return std::nullopt;
  const auto attempt = admission::attempt_that_used(offers.config.home, record.id);
  if (!attempt) {
    // `prune` forgets the approval of a job that ended long before the gateway came back.
    const bool has_run = copy && copy->termination.reason != EndReason::refused;
    if (has_run) return end_from_receipt(*copy, interruption);
    return JobEnd{after_no_start(interruption, copy, last_message)};
  }
  const auto found = find_job_receipt(offers, record, *attempt);
  if (!found) return JobEnd{uncertain(found.error().text())};
  const std::optional<Receipt>& receipt = *found;
  settle_draft(offers.config.state.job(record.id), *attempt, receipt && receipt->exported_to);
  // The only receipt that the log can still gain is `uncertain` too.
  if (!receipt) return JobEnd{uncertain("the evidence log has no receipt for it; " + last_message)};
  JobEnd end = end_from_receipt(*receipt, interruption);
  if (receipt->termination.reason == EndReason::uncertain) end.change.detail += "; " + last_message;
  return end;
}

std::optional<client::Runner> find_runner(const Home& home, const std::string& id) {
  const auto find = [&]() -> std::optional<pid_t> {
    const auto attempts = observe_attempts(home, id);
    if (!attempts) return std::nullopt;
    for (const auto& [job, lock_holder] : *attempts) {
      if (lock_holder == job.process) return lock_holder;
    }
    return std::nullopt;
  };
  const auto process = find();
  if (!process) return std::nullopt;
  auto pidfd = open_process(*process);
  // Its number may have been reused before it was opened.
  if (!pidfd || find() != process) return std::nullopt;
  return client::Runner(std::move(*pidfd));
}

}  // namespace policyc::gateway
