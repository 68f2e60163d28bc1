#include "runtime/gateway/core/scheduler.h"

#include <algorithm>
#include <csignal>
#include <utility>
#include <vector>

#include "runtime/base/path.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/gateway/core/access.h"
#include "runtime/gateway/core/job_report.h"
#include "runtime/gateway/store/event_log.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway {
namespace {

constexpr Duration upkeep_interval = seconds(60);
constexpr Duration retry_interval = seconds(1);

StateChange expiry_of(JobState state) {
  return {JobState::expired,
          state == JobState::waiting ? "it was not approved in time" : "it did not start in time"};
}

std::vector<std::string> folders_read_by(const ProposedJob& proposed, const Caller& caller) {
  std::vector<std::string> paths;
  for (const auto& [alias, path] : caller.folders) {
    const auto names_it = [&wanted = alias](const auto& input) {
      return std::ranges::any_of(input.second,
                                 [&](const ProposedFile& file) { return file.folder == wanted; });
    };
    if (std::ranges::any_of(proposed.inputs, names_it)) paths.push_back(path);
  }
  return paths;
}

// The configuration may have changed since the job was proposed. A job that has been approved for
// one bundle keeps it across a reload, and the copy stays for as long.
std::optional<StateChange> withdrawal_of(const Offers& offers, const JobRecord& record,
                                         bool keeps_its_bundle = false) {
  if (const auto why = offers.withheld.find(record.policy); why != offers.withheld.end())
    return StateChange{JobState::rejected, "its policy cannot be used: " + why->second.text()};
  for (const std::string& source : record.sources) {
    if (evidence::has_invalidated_folder(offers.config.home, source))
      return StateChange{
          JobState::rejected,
          fmt::format("it was given an output of job {}, which the operator has invalidated",
                      source)};
  }
  const Caller* caller = offers.config.caller_named(record.caller);
  if (caller != nullptr && caller->tenant == record.tenant &&
      std::ranges::count(caller->policies, record.policy) > 0 &&
      (keeps_its_bundle || offers.offer_of(record) != nullptr))
    return std::nullopt;
  return StateChange{JobState::rejected,
                     "its policy has changed, or is no longer offered to its caller"};
}

}  // namespace

Scheduler::Scheduler(LiveOffers& offers, Reporter& reporter, client::Policyrun policyrun,
                     ApprovalWatch approvals, Wakeups wakeups, Cluster* cluster)
    : offers_(offers),
      reporter_(reporter),
      store_(offers.state, offers.home, offers.config()->retention),
      uploads_(offers.state),
      notifier_(offers),
      active_(offers.config()),
      approvals_(std::move(approvals)),
      runners_(offers, std::move(policyrun), active_, live_sessions_, std::move(wakeups),
               [this](const JobHandle& handle, const JobEnd& end) { finish(handle, end); }),
      cluster_(cluster) {
  if (cluster != nullptr)
    store_.keep_while([this](const std::string& id) { return unsettled_.may_contain(id); });
}

Result<> Scheduler::start() {
  for (JobRecord& record : TRY(store_.recover())) {
    JobLock job_lock = store_.lock(record.id);
    const JobHandle handle = take_over(std::move(job_lock), std::move(record)).handle;
    review(handle);
  }
  start_due_jobs();

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  store_.start();
  runners_.start();
  notifier_.start();
  if (cluster_ != nullptr) join_cluster();
  watcher_ = std::thread([this] { keep_watch(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return {};
}

void Scheduler::notice_reload() {
  const auto config = offers_.config();
  active_.reconfigure(config);
  store_.set_retention(config->retention);
  runners_.notice_reload();
  for (const UnstartedJob& job : active_.unstarted()) review(job.handle);
  start_due_jobs();
  approvals_.wake();
  // A proposer holds its offers until its job is active, so in this order no bundle is missed.
  std::set<Digest> needed = offers_.bundles_in_use();
  for (const JobRecord& record : active_.records()) needed.insert(record.bundle_digest);
  warn_if_failed(remove_bundle_copies(offers_.state, needed));
}

bool Scheduler::drain() {
  active_.drain();
  return !active_.has_used_slots() && unsettled_.ids().empty() &&
         (cluster_ == nullptr || cluster_->calls_under_way() == 0);
}

void Scheduler::shut_down() {
  std::call_once(stopped_, [&] {
    active_.stop();
    runners_.notice_interruptions();
    approvals_.wake();
    if (watcher_.joinable()) watcher_.join();
    active_.await_free_slots();
    runners_.close();
    if (cluster_ != nullptr) leave_cluster();
    notifier_.close();
    store_.close();
  });
}

Scheduler::LockedJob Scheduler::lock(const JobHandle& handle) {
  JobLock job_lock = store_.lock(active_.record_of(handle).id);
  return {std::move(job_lock), handle, active_.record_of(handle)};
}

void Scheduler::publish(const JobHandle& handle, const JobRecord& record, bool is_accepted) {
  Json::Object fields{{"job_id", record.id},     {"state", name_in(record.state)},
                      {"policy", record.policy}, {"caller", record.caller},
                      {"tenant", record.tenant}, {"correlation_id", record.correlation_id}};
  if (!record.traceparent.empty()) fields["traceparent"] = record.traceparent;
  if (record.state == JobState::running) metrics_.note_start(record);
  if (has_ended(record.state)) {
    metrics_.note_end(record, is_accepted);
    fields["accepted"] = is_accepted;
  }
  log_event(record.is_session ? "session" : "job", std::move(fields));
  active_.publish(handle, record);
}

void Scheduler::advance(LockedJob& job, const StateChange& change, bool is_accepted) {
  const bool was_waiting = job.record.state == JobState::waiting;
  // Whoever gave it a slot meanwhile would wait for its lock, and so for the disk.
  if (job.record.state == JobState::queued) active_.leave_queue(job.handle);
  const Result<> saved = store_.advance(job.lock, job.record, change);
  warn_if_failed(saved);
  if (cluster_ != nullptr) share(job.record);
  publish(job.handle, job.record, is_accepted);
  // The watcher has a folder to let go of, or a record to save.
  if (was_waiting || !saved) approvals_.wake();
}

// All of this takes jobs' locks, so the thread first gives up the one that it has.
void Scheduler::follow_up(LockedJob job) {
  job.lock.release();
  // The watcher may not have woken yet, and a caller should see what has been signed.
  if (job.record.state == JobState::waiting) review(job.handle);
  start_due_jobs();
  if (job.handle && has_ended(job.record.state)) store_.drop_surplus();
}

// Only those who may see a job wait for its lock, which its proposer holds while files are copied.
std::expected<JobLock, Reply> Scheduler::lock_for(const Caller& caller, std::string_view id) {
  if (!is_job_id(id)) return std::unexpected(no_such_job());
  if (const JobHandle handle = active_.find(std::string(id))) {
    if (auto refused = access_refusal(active_.record_of(handle), caller))
      return std::unexpected(std::move(*refused));
  }
  return store_.lock(std::string(id));
}

// If there is such a job, the lock moves into it.
std::expected<std::optional<Scheduler::LockedJob>, Reply> Scheduler::open(const Caller& caller,
                                                                          JobLock& lock) {
  const JobHandle handle = active_.find(lock.id());
  using Found = Result<std::optional<JobRecord>>;
  Found found = handle ? Found(active_.record_of(handle)) : store_.load(lock);
  if (!found) {
    return refuse(Outcome::failed,
                  "the job's record is damaged or cannot be read; its operator can see what became "
                  "of it with `policyrun show`");
  }
  if (!*found) return std::nullopt;
  JobRecord record = std::move(**found);
  if (auto refused = access_refusal(record, caller)) return std::unexpected(std::move(*refused));
  if (handle || has_ended(record.state))
    return LockedJob{std::move(lock), handle, std::move(record)};
  // Its record could not be read at the start, or an older one has been put back.
  return take_over(std::move(lock), std::move(record));
}

Scheduler::JobOrRefusal Scheduler::find(const Caller& caller, std::string_view id) {
  auto job_lock = lock_for(caller, id);
  if (!job_lock) return std::unexpected(std::move(job_lock.error()));
  auto job = open(caller, *job_lock);
  if (!job) return std::unexpected(std::move(job.error()));
  if (*job) return std::move(**job);
  if (cluster_ != nullptr) return find_shared(caller, *job_lock);
  return std::unexpected(no_such_job());
}

Scheduler::JobOrRefusal Scheduler::create(const Submission& submission, JobLock& lock,
                                          JobRecord record, bool has_turn) {
  const Caller& caller = submission.caller;
  const auto handle = active_.reserve(caller, record);
  if (!handle) return std::unexpected(handle.error());
  if (const Result<> room = store_.check_room(caller.tenant); !room) {
    active_.withdraw(*handle);
    return refuse(Outcome::busy, room.error().message);
  }
  StoredFiles stored(caller, offers_.state, uploads_, reporter_, cluster_, [&] {
    std::vector<JobHeading> finished = headings_for(caller);
    std::erase_if(finished, [](const JobHeading& job) { return job.state != JobState::finished; });
    return finished;
  });
  const Result<> created = store_.create(lock, record, [&]() -> Result<> {
    if (cluster_ != nullptr) TRY(fetch_layers(submission));
    return freeze_proposed_job(submission.offers, caller, submission.job, stored, record);
  });
  if (!created) {
    active_.withdraw(*handle);
    return refuse(outcome_of(created.error()),
                  without_host_paths(submission.offers.config, record.id, created.error().text()));
  }
  if (has_turn) active_.give_turn(*handle);
  // The claim was made before the request was frozen, and reviewers' lists need its expiry.
  if (cluster_ != nullptr && record.state == JobState::waiting) share(record);
  publish(*handle, record);
  if (record.state == JobState::waiting) {
    approvals_.wake();
    notifier_.announce(record);
  }
  return LockedJob{std::move(lock), *handle, std::move(record)};
}

RecordOrRefusal Scheduler::answer(LockedJob job, Duration wait) {
  const JobHandle handle = job.handle;
  JobRecord record;
  if (handle) {
    follow_up(std::move(job));
    record = active_.await(handle, wait);
  } else {
    job.lock.release();
    record = std::move(job.record);
  }
  return cluster_ != nullptr ? once_shared(std::move(record), wait) : std::move(record);
}

RecordOrRefusal Scheduler::answer_repeat(const Submission& submission, LockedJob job) {
  if (job.record.proposal_digest == submission.digest) {
    ++repeated_;
    return answer(std::move(job), {});
  }
  const std::string id = job.record.id;
  follow_up(std::move(job));
  return refuse(Outcome::conflict,
                fmt::format("this correlation_id belongs to job {}, which was proposed with other "
                            "content; give a changed job a new correlation_id",
                            id));
}

// All members of a cluster give a proposal the same id.
JobRecord Scheduler::new_record(const Submission& submission) const {
  const auto& [offers, caller, proposed, digest, traceparent, obstacle, placement] = submission;
  const auto offer = offers.by_name.find(proposed.policy);
  const bool is_automatic =
      offer == offers.by_name.end() || needs_no_person(offer->second.bundle.approval);
  return {.id = job_id_for(cluster_ != nullptr ? "cluster" : offers.host, caller.tenant,
                           proposed.correlation_id),
          .tenant = caller.tenant,
          .caller = caller.name,
          .policy = proposed.policy,
          .correlation_id = proposed.correlation_id,
          .proposal_digest = digest,
          .state = is_automatic ? JobState::queued : JobState::waiting,
          .created = current_time(),
          .folders = folders_read_by(proposed, caller),
          .is_session = proposed.opens_session,
          .traceparent = traceparent};
}

// Withdrawn files go by the job's id alone, so they would mark a new job as invalidated.
std::optional<Reply> Scheduler::obstacle_to(const Submission& submission,
                                            const std::string& id) const {
  if (store_.was_started(id) || evidence::has_invalidated_folder(offers_.home, id))
    return result_is_gone();
  return submission.obstacle;
}

RecordOrRefusal Scheduler::propose(const Submission& submission) {
  JobRecord record = new_record(submission);
  auto job_lock = lock_for(submission.caller, record.id);
  if (!job_lock) return std::unexpected(std::move(job_lock.error()));
  auto earlier = open(submission.caller, *job_lock);
  if (!earlier) return std::unexpected(std::move(earlier.error()));
  if (*earlier) return answer_repeat(submission, std::move(**earlier));
  if (cluster_ != nullptr) return propose_in_cluster(submission, std::move(*job_lock), record);
  if (auto obstacle = obstacle_to(submission, record.id))
    return std::unexpected(std::move(*obstacle));
  auto job = create(submission, *job_lock, std::move(record), false);
  if (!job) return std::unexpected(std::move(job.error()));
  return answer(std::move(*job), {});
}

RecordOrRefusal Scheduler::get(const Caller& caller, std::string_view id, Duration wait) {
  auto job = find(caller, id);
  if (!job) return std::unexpected(std::move(job.error()));
  return answer(std::move(*job), wait);
}

RecordOrRefusal Scheduler::cancel(const Caller& caller, std::string_view id) {
  auto job = find(caller, id);
  if (!job) return std::unexpected(std::move(job.error()));
  if (job->record.state == JobState::running) {
    active_.interrupt(job->handle, Interruption::cancel);
    runners_.notice_interruptions();
  } else if (!has_ended(job->record.state)) {
    advance(*job, cancelled_before_start());
  }
  return answer(std::move(*job), longest_wait);
}

RecordOrRefusal Scheduler::while_waiting(
    const Caller& caller, std::string_view id,
    const std::function<std::optional<Reply>(const JobRecord&)>& decide) {
  auto job = find(caller, id);
  if (!job) return std::unexpected(std::move(job.error()));
  std::optional<Reply> refused =
      job->record.state == JobState::waiting
          ? decide(job->record)
          : refusal(Outcome::conflict,
                    fmt::format("the job no longer waits: it is {}", name_in(job->record.state)));
  RecordOrRefusal record = answer(std::move(*job), {});
  if (refused) return std::unexpected(std::move(*refused));
  return record;
}

std::vector<JobHeading> Scheduler::headings_for(const Caller& caller) {
  // In this order, a job that ends meanwhile is seen twice, and never missed.
  std::map<std::string, JobHeading> by_id;
  for (const JobRecord& record : active_.records())
    by_id.insert_or_assign(record.id, heading_of(record));
  for (const JobHeading& heading : store_.ended_jobs()) by_id.insert_or_assign(heading.id, heading);
  std::vector<JobHeading> headings;
  for (auto& [id, heading] : by_id) {
    if (caller.sees_tenant(heading.tenant)) headings.push_back(std::move(heading));
  }
  std::ranges::stable_sort(headings, {}, &JobHeading::created);
  return headings;
}

std::vector<JobRecord> Scheduler::unended_jobs_of(const Caller& caller) {
  std::vector<JobRecord> records = active_.records();
  std::erase_if(
      records, [&](const JobRecord& record) { return access_refusal(record, caller).has_value(); });
  std::ranges::sort(records, {}, &JobRecord::created);
  return records;
}

SchedulerCounts Scheduler::counts() {
  return {active_.counts(), accepted_, repeated_, store_.damaged_count(), runners_.pool_counts()};
}

Scheduler::LockedJob Scheduler::take_over(JobLock lock, JobRecord record) {
  JobHandle handle = active_.adopt(record);
  LockedJob job{std::move(lock), std::move(handle), std::move(record)};
  const bool is_recorded_as_running = job.record.state == JobState::running;
  if (!is_recorded_as_running && !store_.was_started(job.record.id)) {
    resume(job);
    return job;
  }
  active_.interrupt(job.handle, Interruption::crash);
  if (is_recorded_as_running) {
    publish(job.handle, job.record);
  } else {
    advance(job, {JobState::running});
  }
  runners_.take_over(job.handle);
  return job;
}

void Scheduler::resume(LockedJob& job) {
  const JobRecord& record = job.record;
  if (const auto withdrawal = withdrawal_of(*offers_.now(), record))
    return advance(job, *withdrawal);
  publish(job.handle, record);
  if (record.state == JobState::waiting) approvals_.wake();
}

// Signatures are checked without the job's lock, so that the job can be cancelled meanwhile. One
// that arrives meanwhile causes another review, and `decide` sees a rejection that does.
void Scheduler::review(const JobHandle& handle) {
  const JobRecord record = active_.record_of(handle);
  if (record.state != JobState::waiting) return;
  const auto change_to = [&](const auto& make_change) {
    LockedJob job = lock(handle);
    if (job.record.state == JobState::waiting) advance(job, make_change());
  };
  const auto reject = [&](const std::string& reason) {
    change_to([&] { return StateChange{JobState::rejected, reason}; });
  };
  const OffersPointer offers = offers_.now();
  if (const auto withdrawal = withdrawal_of(*offers, record)) return reject(withdrawal->detail);
  const JobFolder folder = offers_.state.job(record.id);
  const std::optional<Decision> earlier = read_decision(folder);
  if (earlier && earlier->is_rejection) return reject(earlier->reason);
  if (record.expires <= current_time()) return change_to([&] { return expiry_of(record.state); });
  if (const Result<> approved = check_approved(*offers, record); !approved) {
    // Approved before a restart, it is no longer listed as pending, so nobody would sign again.
    if (earlier) reject(approved.error().text());
    return;
  }
  change_to([&]() -> StateChange {
    const Result<Decision> decision = decide(folder, {});
    if (!decision) return {JobState::rejected, decision.error().text()};
    if (decision->is_rejection) return {JobState::rejected, decision->reason};
    return {JobState::queued};
  });
}

void Scheduler::start_due_jobs() {
  while (const JobHandle handle = active_.take_next()) start_job(handle);
}

void Scheduler::start_job(const JobHandle& handle) {
  LockedJob job = lock(handle);
  if (job.record.state != JobState::queued) return;
  if (job.record.expires <= current_time()) return advance(job, expiry_of(job.record.state));
  if (const auto withdrawal = withdrawal_of(*offers_.now(), job.record, true))
    return advance(job, *withdrawal);
  if (const Result<> room = store_.check_room(job.record.tenant); !room)
    return advance(job, {JobState::rejected, room.error().message});
  if (cluster_ != nullptr && !take_turn(job)) return;
  // Nothing starts unless the disk says that it may have.
  if (const Result<> saved = store_.advance(job.lock, job.record, {JobState::running}); !saved)
    return advance(job, not_started(saved.error().message));
  publish(handle, job.record);
  runners_.run(handle);
}

void Scheduler::finish(const JobHandle& handle, const JobEnd& end) {
  LockedJob job = lock(handle);
  if (end.is_accepted) ++accepted_;
  if (end.change.to != JobState::queued) {
    advance(job, end.change, end.is_accepted);
  } else {
    // It is not published as queued until it is sure to stay so, or it might be given a slot.
    warn_if_failed(store_.advance(job.lock, job.record, end.change));
    if (active_.interruption_of(handle) == Interruption::cancel) {
      advance(job, cancelled_before_start());
    } else {
      if (cluster_ != nullptr) share(job.record);
      resume(job);
    }
  }
  follow_up(std::move(job));
}

// Gives the time until the next one is late.
Duration Scheduler::expire_late_jobs() {
  Duration pause = Duration::max();
  for (const UnstartedJob& unstarted : active_.unstarted()) {
    if (const Duration left = unstarted.expires - current_time(); left > Duration{}) {
      pause = std::min(pause, left);
      continue;
    }
    LockedJob job = lock(unstarted.handle);
    const JobState state = job.record.state;
    if (state == JobState::waiting || state == JobState::queued) advance(job, expiry_of(state));
  }
  return pause;
}

void Scheduler::keep_watch() {
  for (Instant uploads_due{}; !active_.is_stopping();) {
    for (const JobHandle& handle : approvals_.jobs_to_review(active_.unstarted())) review(handle);
    const Duration upload_life = offers_.config()->keep_uploads_for;
    if (monotonic_time() >= uploads_due) {
      uploads_.drop_older_than(upload_life);
      uploads_due = monotonic_time() + std::min(upkeep_interval, upload_life);
    }
    const Duration job_life = offers_.config()->retention.keep_for;
    Duration pause = std::min({expire_late_jobs(), time_until(uploads_due), job_life});
    start_due_jobs();
    store_.drop_surplus();
    const bool is_all_saved = store_.save();
    if (!is_all_saved || !approvals_.watches_all()) pause = std::min(pause, retry_interval);
    if (cluster_ != nullptr && active_.has_queued_jobs()) pause = std::min(pause, turn_interval);
    approvals_.wait(pause);
  }
}

}  // namespace policyc::gateway
