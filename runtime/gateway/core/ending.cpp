#include "runtime/gateway/core/ending.h"

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "runtime/admission/single_use.h"
#include "runtime/gateway/core/job_receipt.h"
#include "runtime/gateway/core/runtime_process.h"
#include "runtime/gateway/core/trouble.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"

namespace policyc::gateway {
namespace {

constexpr Duration patience = seconds(1);

Ending uncertain(std::string_view cause) {
  return {JobState::uncertain,
          fmt::format("it was interrupted, may have had effects, and will not be run again: {}",
                      cause)};
}

Ending unstarted(Interruption interruption, const std::optional<Receipt>& refusal,
                 const std::string& last_words) {
  if (interruption == Interruption::shutdown || interruption == Interruption::crash)
    return {JobState::queued};
  const std::string attempt = refusal ? refusal->attempt : "";
  if (interruption == Interruption::cancel)
    return {JobState::cancelled, "it never started", attempt};
  return {JobState::rejected,
          "the host did not start it: " + (refusal ? refusal->termination.detail : last_words),
          attempt};
}

// Does the home hold anything of the job that `reconcile` would see to?
bool needs_reconciling(const Offers& offers, const JobRecord& record) {
  if (!observe_attempts(offers.config, record.id).empty()) return true;
  const auto attempt = admission::attempt_that_used(offers.config.home, record.id);
  return attempt && !find_job_receipt(offers, record, *attempt).value_or(std::nullopt);
}

// False if another process is still at work on the job. Any `policyrun` may have begun to
// reconcile.
bool clean_up(const Offers& offers, const std::string& runtime_program, const JobRecord& record) {
  const auto is_left_alone = [&] {
    return std::ranges::none_of(observe_attempts(offers.config, record.id),
                                [](const evidence::ObservedJob& job) { return job.lock_holder.has_value(); });
  };
  // One run sees to every job, so the other workers find nothing left to do.
  static std::mutex reconciling;
  for (int tries = 0; wait_until(patience, is_left_alone); ++tries) {
    const std::scoped_lock lock(reconciling);
    if (tries == 2 || !needs_reconciling(offers, record)) return is_left_alone();
    print_trouble(reconcile_job(runtime_program, offers.config, record.id));
  }
  return false;
}

// `reconcile` knows of a draft only from the running file, which a power cut can take.
void settle_draft(const JobFolder& folder, const std::string& attempt, bool is_due) {
  const std::string draft = join_path(folder.path, ".policyrun-" + attempt);
  if (!is_due || std::rename(draft.c_str(), folder.out().c_str()) != 0)
    print_trouble(remove_tree(draft));
}

}  // namespace

Ending ending_in(const Receipt& receipt, Interruption interruption) {
  const Termination& end = receipt.termination;
  const bool was_cut_short = end.reason == EndReason::stopped || end.reason == EndReason::refused;
  Ending ending{JobState::finished};
  if (end.reason == EndReason::uncertain) {
    ending = uncertain(end.detail);
  } else if (was_cut_short && interruption == Interruption::cancel) {
    ending = {JobState::cancelled, "it was stopped while it ran, and may have had effects"};
  } else if (end.reason == EndReason::refused) {
    ending = {JobState::rejected, "the host refused it: " + end.detail};
  } else if (was_cut_short && interruption != Interruption::none) {
    ending = uncertain("the gateway stopped while it ran");
  }
  ending.attempt = receipt.attempt;
  ending.accepted = receipt.accepted;
  return ending;
}

Ending find_ending(const Offers& offers, const std::string& runtime_program,
                   const JobRecord& record, Interruption interruption,
                   const std::string& last_words) {
  const std::string& home = offers.config.home;
  // The runtime writes the copy last of all, so with one there is nothing left to wait for.
  const auto copy = read_receipt_copy(offers, record);
  if (copy && admission::attempt_that_used(home, record.id) == copy->attempt)
    return ending_in(*copy, interruption);

  if (!clean_up(offers, runtime_program, record)) return {JobState::running};
  const auto attempt = admission::attempt_that_used(home, record.id);
  if (!attempt) {
    // `prune` forgets the approval of a job that ended long before the gateway came back.
    const bool has_run = copy && copy->termination.reason != EndReason::refused;
    return has_run ? ending_in(*copy, interruption) : unstarted(interruption, copy, last_words);
  }
  const auto found = find_job_receipt(offers, record, *attempt);
  if (!found) return uncertain(found.error().message);
  const std::optional<Receipt>& receipt = *found;
  settle_draft(JobFolder(offers.config, record.id), *attempt, receipt && receipt->exported_to);
  // The only receipt that the log can still gain is `uncertain` too.
  if (!receipt) return uncertain("the evidence log has no receipt for it; " + last_words);
  Ending ending = ending_in(*receipt, interruption);
  if (receipt->termination.reason == EndReason::uncertain) ending.detail += "; " + last_words;
  return ending;
}

}  // namespace policyc::gateway
