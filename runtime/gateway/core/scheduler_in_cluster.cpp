// What the scheduler does besides when its gateway is a member of a cluster.
//
//   claim ─▶ make the record ─▶ take a turn ─▶ run ─▶ send the result ─▶ tell the caller
//
// The owner's record is the truth, and the database follows it. A job is "unsettled" from a change
// until the database has taken it, and its end is told to nobody meanwhile. So whatever a caller
// has been told outlives the owner. What cannot be sent at once is sent after the next beat.
#include "runtime/gateway/cluster/blobs.h"
#include "runtime/gateway/cluster/layers.h"
#include "runtime/gateway/core/access.h"
#include "runtime/gateway/core/job_report.h"
#include "runtime/gateway/core/scheduler.h"
#include "runtime/gateway/store/warnings.h"
#include "runtime/home/host_settings.h"

namespace policyc::gateway {
namespace {

constexpr std::size_t settler_count = 4;
constexpr Duration settling_patience = seconds(1);
// A statement that we gave up on may take effect long after its job was settled.
constexpr Duration comparison_interval = seconds(30);

cluster::JobQuotas quotas_for(const GatewayConfig& config, const Caller& caller,
                              const JobRecord& record) {
  return {caller.proposals_per_minute, caller.most_pending,
          record.is_session ? caller.sessions : caller.concurrency, config.retention.keep_bytes};
}

bool has_slot_for(const JobRecord& record, const FreeSlots& slots) {
  return (record.is_session ? slots.sessions : slots.jobs) > 0;
}

std::optional<Reply> refusal_in(const cluster::ClaimAnswer& answer,
                                const cluster::JobQuotas& quotas) {
  if (answer.ruling == cluster::Ruling::pending) return too_many_pending(answer.amount);
  if (answer.ruling == cluster::Ruling::rate)
    return too_many_proposals(quotas.per_minute, answer.amount);
  if (answer.ruling != cluster::Ruling::full) return std::nullopt;
  return refusal(Outcome::busy, beyond_keep_bytes(quotas.keep_bytes).error().message);
}

StateChange given_up() {
  return {JobState::rejected, "the gateway that had it was lost, and it never started"};
}

}  // namespace

void Scheduler::join_cluster() {
  settlers_.start(settler_count);
  tidier_.start(1);
  const auto room = [this] {
    const FreeSlots slots = active_.free_slots();
    return cluster::Room{slots.jobs, slots.sessions, !slots.refusal};
  };
  const auto on_beat = [this](bool can_judge_others) {
    for (const std::string& id : unsettled_.ids()) settle_soon(id);
    if (is_tidying_.exchange(true)) return;
    tidier_.post([this, can_judge_others] {
      keep_cluster_tidy(can_judge_others);
      is_tidying_ = false;
    });
  };
  cluster_->membership.start({room, [this] { return find_unsettled(); }, on_beat});
}

void Scheduler::leave_cluster() {
  for (const std::string& id : unsettled_.ids()) settle_soon(id);
  settlers_.close();
  tidier_.close();
  cluster_->membership.leave();
  unsettled_.close();
}

// For a job that this member has no record of.
Scheduler::SharedOrRefusal Scheduler::look_up(const JobLock& lock) {
  const auto look = [&]() -> Result<std::optional<cluster::SharedJob>> {
    auto job = TRY(cluster::find_job(cluster_->database, lock.id()));
    if (!job || job->owner.id != cluster_->membership.id() || has_ended(job->record.state))
      return job;
    TRY(settle_orphan(*job, store_.was_started(lock.id())));
    return cluster::find_job(cluster_->database, lock.id());
  };
  auto job = look();
  if (!job) return std::unexpected(cluster_->refusal_for(job.error()));
  return std::move(*job);
}

Scheduler::JobOrRefusal Scheduler::open_shared(const Caller& caller, JobLock& lock,
                                               const cluster::SharedJob& job) {
  if (auto refused = access_refusal(job.record, caller))
    return std::unexpected(std::move(*refused));
  if (!has_ended(job.record.state)) return std::unexpected(detour_to_owner(job));
  if (const Result<> fetched = cluster_->copies.fetch(job); !fetched)
    return std::unexpected(cluster_->refusal_for(fetched.error()));
  return LockedJob{std::move(lock), nullptr, job.record};
}

Scheduler::JobOrRefusal Scheduler::find_shared(const Caller& caller, JobLock& lock) {
  auto found = look_up(lock);
  if (!found) return std::unexpected(std::move(found.error()));
  const std::optional<cluster::SharedJob>& job = *found;
  if (!job || !job->is_kept) return std::unexpected(no_such_job());
  return open_shared(caller, lock, *job);
}

// It is the answer, unless the job turns out to exist.
std::optional<Reply> Scheduler::reason_not_to_claim(const Submission& submission,
                                                    const JobRecord& record,
                                                    const FreeSlots& slots) {
  std::optional<Reply> reason = obstacle_to(submission, record.id);
  // Any other obstacle would be the same on every member.
  if (reason && reason->outcome != Outcome::failed) return reason;
  const bool needs_slot = record.state == JobState::queued;
  if (!reason && slots.refusal && (needs_slot || slots.refusal->outcome == Outcome::stopping))
    reason = slots.refusal;
  if (submission.placement == Placement::here ||
      (!reason && (!needs_slot || has_slot_for(record, slots))))
    return reason;
  Reply passed = reason.value_or(refusal(Outcome::busy, "busy: this gateway has no free slot"));
  if (submission.placement == Placement::here_if_free) return passed;
  auto members = cluster_->membership.members_with_room(record.is_session, !reason);
  if (members.empty()) return reason;
  passed.detour = {std::move(members), reason ? Placement::here : Placement::here_if_free};
  return passed;
}

RecordOrRefusal Scheduler::propose_in_cluster(const Submission& submission, JobLock lock,
                                              const JobRecord& record) {
  constexpr int most_tries = 4;
  const cluster::JobQuotas quotas = quotas_for(submission.offers.config, submission.caller, record);
  for (int tries = 0; tries < most_tries; ++tries) {
    if (auto refused = cluster_->lack_of_lease()) return std::unexpected(std::move(*refused));
    const FreeSlots slots = active_.free_slots();
    std::optional<Reply> reason = reason_not_to_claim(submission, record, slots);
    if (!reason) {
      const auto claimed =
          cluster::claim_job(cluster_->database, cluster_->membership.standing(), record, quotas,
                             record.state == JobState::queued && has_slot_for(record, slots));
      if (!claimed) {
        unsettled_.add(record.id);
        return std::unexpected(cluster_->refusal_for(claimed.error()));
      }
      if (auto refused = refusal_in(*claimed, quotas)) return std::unexpected(std::move(*refused));
      if (claimed->ruling == cluster::Ruling::stale) {
        cluster_->membership.hear_news();
        continue;
      }
      if (claimed->ruling != cluster::Ruling::exists) {
        auto job = create(submission, lock, record, claimed->ruling == cluster::Ruling::turn);
        if (job) return answer(std::move(*job), {});
        if (!cluster::release_job(cluster_->database, record.id, claimed->claim))
          unsettled_.add(record.id);
        return std::unexpected(std::move(job.error()));
      }
    }
    auto found = look_up(lock);
    if (!found) return std::unexpected(std::move(found.error()));
    const std::optional<cluster::SharedJob>& earlier = *found;
    if (!earlier && reason) return std::unexpected(std::move(*reason));
    if (!earlier) continue;
    if (!earlier->is_kept) return std::unexpected(result_is_gone());
    auto job = open_shared(submission.caller, lock, *earlier);
    return job ? answer_repeat(submission, std::move(*job))
               : std::unexpected(std::move(job.error()));
  }
  return refuse(Outcome::busy, "busy: the cluster is changing; try again");
}

Result<> Scheduler::fetch_layers(const Submission& submission) {
  const Bundle& bundle = submission.offers.by_name.at(submission.job.policy).bundle;
  const std::string& tenant = submission.caller.tenant;
  const auto fetch = [&]() -> Result<Size> {
    for (const LayerRule& rule : bundle.layers) {
      const auto given = submission.job.layers.find(rule.name);
      if (given == submission.job.layers.end()) continue;
      TRY(within(fmt::format("the layer `{}`", rule.name),
                 cluster::fetch_layers(cluster_->database, offers_.home, offers_.state, tenant,
                                       given->second)));
    }
    return bundle.layer_outputs.empty() ? Size{}
                                        : cluster::size_of_layers(cluster_->database, tenant);
  };
  const Result<Size> taken = fetch();
  if (!taken) return Failure(cluster_->for_callers(taken.error()));
  if (*taken == Size{} || taken->bytes < TRY(read_host_settings(offers_.home)).layer_bytes)
    return {};
  return of_kind(
      ErrorKind::unavailable,
      fail("busy: your tenant's layers have reached `layer_bytes`; the operator can prune some"));
}

// If it is false, the job has ended or is back in the queue.
bool Scheduler::take_turn(LockedJob& job) {
  cluster::Membership& membership = cluster_->membership;
  const auto config = offers_.config();
  const Caller* caller = config->caller_named(job.record.caller);
  Result<cluster::Ruling> ruling = cluster::database_is_away();
  if (membership.has_lease() && active_.has_turn(job.handle)) return true;
  if (membership.has_lease() && caller != nullptr)
    ruling = cluster::take_turn(cluster_->database, membership.standing(), job.record,
                                quotas_for(*config, *caller, job.record));
  if (ruling == cluster::Ruling::turn) return true;
  if (ruling == cluster::Ruling::gone) {
    advance(job, given_up());
  } else if (ruling == cluster::Ruling::full) {
    advance(job,
            {JobState::rejected, beyond_keep_bytes(config->retention.keep_bytes).error().message});
  } else {
    // The database may count it as running.
    if (!ruling) unsettled_.add(job.record.id);
    active_.put_back(job.handle, monotonic_time() + turn_interval);
    approvals_.wake();
  }
  return false;
}

// False if the database takes no more of our word on it.
Result<bool> Scheduler::send(const JobRecord& record) {
  const std::string& member = cluster_->membership.id();
  if (!has_ended(record.state)) return cluster::put_job(cluster_->database, member, record);
  const JobFolder folder = offers_.state.job(record.id);
  const auto receipt = reporter_.receipt_of(record).value_or(std::nullopt);
  if (receipt) TRY(cluster::put_layers(cluster_->database, offers_.home, folder, *receipt));
  TRY(cluster::put_result(cluster_->database, member, folder, record, receipt));
  return true;
}

// Under the job's lock. A long transfer is left to the settlers, since this thread starts other
// jobs too.
void Scheduler::share(const JobRecord& record) {
  unsettled_.add(record.id);
  const OffersPointer offers = offers_.now();
  const Offer* offer = offers->offer_of(record);
  const bool is_brief =
      !has_ended(record.state) || (record.kept < cluster::piece_size && offer != nullptr &&
                                   offer->bundle.layer_outputs.empty() &&
                                   !path_exists(offers_.state.job(record.id).export_folder(1)));
  if (is_brief && send(record).value_or(false)) return unsettled_.remove(record.id);
  settle_soon(record.id);
}

RecordOrRefusal Scheduler::once_shared(JobRecord record, Duration wait) {
  if (!has_ended(record.state)) return record;
  const bool is_shared =
      record.copied_from ||
      unsettled_.await_removal(record.id, std::clamp(wait, settling_patience, longest_wait));
  // It may have been invalidated meanwhile.
  if (auto refused = cluster_->lack_of_lease()) return std::unexpected(std::move(*refused));
  if (is_shared) return record;
  if (record.attempt == "" || cluster_->database.is_suspended() || active_.is_stopping())
    return refuse(
        Outcome::busy,
        "busy: the job has ended, and the cluster has yet to record that; try again later");
  // Its files are on their way.
  record.state = JobState::running;
  record.detail.clear();
  return record;
}

// Results may take long to send, but their ids are taken before this member counts as up.
Result<> Scheduler::find_unsettled() {
  const std::string& member = cluster_->membership.id();
  std::vector<std::string> ids;
  for (const JobRecord& record : active_.records()) unsettled_.add(ids.emplace_back(record.id));
  for (JobHeading& job : store_.ended_jobs()) ids.push_back(std::move(job.id));
  for (const std::string& id : TRY(cluster::unreported_among(cluster_->database, member, ids))) {
    unsettled_.add(id);
    if (const auto record = read_job_record(offers_.state.job(id)))
      TRY(cluster::reclaim_job(cluster_->database, member, *record));
  }
  for (const std::string& id : TRY(cluster::unended_jobs_of(cluster_->database, member)))
    unsettled_.add(id);
  unsettled_.note_all_added();
  return {};
}

void Scheduler::settle_soon(const std::string& id) {
  if (cluster_->database.is_suspended() || !unsettled_.begin_settling(id)) return;
  settlers_.post([this, id] {
    const Result<> settled = settle(id);
    if (!settled)
      cluster_->warn_seldom(
          fmt::format("job {} cannot be recorded yet: {}", id, settled.error().text()));
    unsettled_.end_settling(id);
  });
}

// It was claimed, and has no record here. If an earlier gateway gave it a turn, then its record may
// be lost with the proof that it ran.
Result<> Scheduler::settle_orphan(const cluster::SharedJob& job, bool may_have_started) {
  const bool is_unused =
      !may_have_started && (job.record.state != JobState::running ||
                            cluster::is_claim_of(cluster_->membership.standing(), job.claim));
  return is_unused ? cluster::release_job(cluster_->database, job.record.id, job.claim)
                   : cluster::lose_job(cluster_->database, job.record.id);
}

Result<> Scheduler::settle(const std::string& id) {
  JobLock job_lock = store_.lock(id);
  const JobHandle handle = active_.find(id);
  const auto found = handle ? std::optional(active_.record_of(handle)) : store_.load(job_lock);
  const auto shared = TRY(cluster::find_job(cluster_->database, id));
  const bool is_ours = !shared || shared->owner.id == cluster_->membership.id();
  const bool is_open = is_ours && (!shared || !has_ended(shared->record.state));
  std::optional<JobRecord> record = found.value_or(std::nullopt);
  if (!record) {
    if (shared && is_open) TRY(settle_orphan(*shared, !found || store_.was_started(id)));
  } else if (has_ended(record->state)) {
    if (is_open || (is_ours && shared->is_lost && shared->is_kept)) {
      // Its folder no longer changes, and stays while it is unsettled.
      unsettled_.add(id);
      job_lock.release();
      TRY(send(*record));
    }
  } else if (handle && is_open) {
    if (active_.has_turn(handle)) record->state = JobState::running;
    if (!TRY(send(*record))) return fail("it has ended meanwhile");
  } else if (handle && record->state == JobState::running) {
    active_.interrupt(handle, Interruption::shutdown);
    runners_.notice_interruptions();
  } else if (handle) {
    LockedJob job{std::move(job_lock), handle, std::move(*record)};
    advance(job, given_up());
    return {};
  }
  unsettled_.remove(id);
  return {};
}

void Scheduler::keep_cluster_tidy(bool can_judge_others) {
  cluster_->copies.drop_idle();
  cluster_->database.close_idle_connections();
  const auto config = offers_.config();
  const auto tidy = [&]() -> Result<> {
    if (monotonic_time() >= next_comparison_) {
      for (const std::string& id :
           TRY(cluster::unended_jobs_of(cluster_->database, cluster_->membership.id())))
        settle_soon(id);
      next_comparison_ = monotonic_time() + comparison_interval;
    }
    for (bool has_more = true; has_more && !active_.is_stopping();)
      has_more = TRY(cluster::sweep(cluster_->database, config->retention, config->keep_uploads_for,
                                    can_judge_others));
    return {};
  };
  if (const Result<> tidied = tidy(); !tidied) cluster_->warn_seldom(tidied.error().text());
}

}  // namespace policyc::gateway
