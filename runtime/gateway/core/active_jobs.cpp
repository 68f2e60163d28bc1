#include "runtime/gateway/core/active_jobs.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <utility>

namespace policyc::gateway {

struct ActiveJob {
  JobRecord record;
  bool is_published = false;
  bool has_reserved_place = false;
  bool has_turn = false;
  std::optional<Instant> slot_taken{};
  Interruption interruption = Interruption::none;
  std::condition_variable changed{};

  void interrupt(Interruption why) {
    if (interruption != Interruption::cancel) interruption = why;
  }
};

Reply too_many_pending(std::uint64_t count) {
  return refusal(
      Outcome::busy,
      fmt::format("busy: {} of your jobs have yet to start; try again later, or cancel one",
                  count));
}

Reply too_many_proposals(std::uint64_t per_minute, std::uint64_t seconds_to_wait) {
  return refusal(Outcome::rate_limited,
                 fmt::format("you may propose {} jobs a minute; try again in {}s", per_minute,
                             seconds_to_wait));
}

std::optional<Reply> ActiveJobs::lack_of_room(JobState state) const {
  if (counts_.is_draining) return refusal(Outcome::stopping, "the gateway is shutting down");
  if (state != JobState::queued || !is_queue_full()) return std::nullopt;
  return refusal(Outcome::busy, "busy: the queue is full; try again later");
}

std::expected<void, Reply> ActiveJobs::check_limits(const Caller& caller, JobState state) {
  Load& load = loads_[caller.name];
  if (!counts_.is_draining && load.unended - load.running >= caller.most_pending)
    return std::unexpected(too_many_pending(load.unended - load.running));
  if (auto refused = lack_of_room(state)) return std::unexpected(std::move(*refused));
  const auto rate = static_cast<double>(caller.proposals_per_minute);
  const Instant now = monotonic_time();
  const double minutes = (now - load.spent_at) / std::chrono::duration<double>(60);
  load.spent = std::max(0.0, load.spent - (minutes * rate));
  load.spent_at = now;
  if (load.spent + 1 > rate) {
    const double wait = std::ceil((load.spent + 1 - rate) * 60 / rate);
    return std::unexpected(
        too_many_proposals(caller.proposals_per_minute, static_cast<std::uint64_t>(wait)));
  }
  load.spent += 1;
  return {};
}

bool ActiveJobs::is_queue_full() const {
  return queue_.size() + reserved_places_ + used_slots_ - session_slots_ >=
         config_->queue + config_->concurrency;
}

void ActiveJobs::reconfigure(std::shared_ptr<const GatewayConfig> config) {
  const std::scoped_lock lock(mutex_);
  config_ = std::move(config);
  may_have_next_ = true;
}

JobHandle ActiveJobs::add(const JobRecord& record) {
  ++loads_[record.caller].unended;
  return jobs_[record.id] = std::make_shared<ActiveJob>(record);
}

void ActiveJobs::end_reservation(ActiveJob& job) {
  if (std::exchange(job.has_reserved_place, false)) --reserved_places_;
}

void ActiveJobs::take_slot(ActiveJob& job) {
  if (job.slot_taken) return;
  job.slot_taken = monotonic_time();
  ++used_slots_;
  ++loads_[job.record.caller].running;
  if (!job.record.is_session) return;
  ++session_slots_;
  ++loads_[job.record.caller].sessions;
}

void ActiveJobs::free_slot(ActiveJob& job) {
  if (!job.slot_taken) return;
  counts_.running_time += monotonic_time() - *job.slot_taken;
  job.slot_taken.reset();
  job.interruption = Interruption::none;
  --used_slots_;
  --loads_[job.record.caller].running;
  loads_[job.record.caller].hold_on(job.record) = {};
  if (job.record.is_session) {
    --session_slots_;
    --loads_[job.record.caller].sessions;
  }
  may_have_next_ = true;
  slot_freed_.notify_all();
}

void ActiveJobs::forget(ActiveJob& job) {
  --loads_[job.record.caller].unended;
  jobs_.erase(job.record.id);
}

std::expected<JobHandle, Reply> ActiveJobs::reserve(const Caller& caller, const JobRecord& record) {
  const std::scoped_lock lock(mutex_);
  if (auto within_limits = check_limits(caller, record.state); !within_limits)
    return std::unexpected(std::move(within_limits.error()));
  JobHandle job = add(record);
  job->has_reserved_place = record.state == JobState::queued;
  if (job->has_reserved_place) ++reserved_places_;
  return job;
}

JobHandle ActiveJobs::adopt(const JobRecord& record) {
  const std::scoped_lock lock(mutex_);
  return add(record);
}

void ActiveJobs::withdraw(const JobHandle& job) {
  const std::scoped_lock lock(mutex_);
  end_reservation(*job);
  forget(*job);
}

void ActiveJobs::publish(const JobHandle& job, const JobRecord& record) {
  const std::scoped_lock lock(mutex_);
  if (job->is_published && job->record.state == JobState::queued && !job->slot_taken)
    std::erase(queue_, job);
  end_reservation(*job);
  job->record = record;
  job->is_published = true;
  if (record.state != JobState::queued) job->has_turn = false;
  if (record.state == JobState::running) {
    take_slot(*job);
  } else {
    free_slot(*job);
  }
  if (record.state == JobState::queued) {
    queue_.push_back(job);
    may_have_next_ = true;
  }
  if (has_ended(record.state)) {
    ++counts_.by_state[std::to_underlying(record.state)];
    forget(*job);
  }
  job->changed.notify_all();
}

JobHandle ActiveJobs::take_next() {
  const std::scoped_lock lock(mutex_);
  if (!may_have_next_ || counts_.is_draining) return nullptr;
  const Instant now = monotonic_time();
  bool is_any_held = false;
  const auto next = std::ranges::find_if(queue_, [&](const JobHandle& job) {
    const Caller* caller = config_->caller_named(job->record.caller);
    // A reload has removed its caller, so its turn only ends it.
    if (caller == nullptr) return true;
    Load& load = loads_[caller->name];
    if (!job->has_turn && now < load.hold_on(job->record)) {
      is_any_held = true;
      return false;
    }
    if (job->record.is_session)
      return session_slots_ < config_->sessions && load.sessions < caller->sessions;
    return used_slots_ - session_slots_ < config_->concurrency &&
           load.running - load.sessions < caller->concurrency;
  });
  may_have_next_ = next != queue_.end() || is_any_held;
  if (next == queue_.end()) return nullptr;
  JobHandle job = std::move(*next);
  queue_.erase(next);
  take_slot(*job);
  return job;
}

void ActiveJobs::give_turn(const JobHandle& job) {
  const std::scoped_lock lock(mutex_);
  job->has_turn = true;
}

bool ActiveJobs::has_turn(const JobHandle& job) {
  const std::scoped_lock lock(mutex_);
  return job->has_turn;
}

void ActiveJobs::put_back(const JobHandle& job, Instant retry) {
  const std::scoped_lock lock(mutex_);
  job->slot_taken = monotonic_time();  // it has not run
  free_slot(*job);
  job->has_turn = false;
  loads_[job->record.caller].hold_on(job->record) = retry;
  const auto is_younger = [&](const JobHandle& other) {
    return other->record.created > job->record.created;
  };
  queue_.insert(std::ranges::find_if(queue_, is_younger), job);
  job->changed.notify_all();
}

bool ActiveJobs::has_queued_jobs() {
  const std::scoped_lock lock(mutex_);
  return !queue_.empty();
}

FreeSlots ActiveJobs::free_slots() {
  const std::scoped_lock lock(mutex_);
  FreeSlots slots{.refusal = lack_of_room(JobState::queued)};
  if (slots.refusal) return slots;
  const auto sessions = static_cast<std::uint64_t>(
      std::ranges::count_if(queue_, [](const JobHandle& job) { return job->record.is_session; }));
  const std::uint64_t jobs =
      used_slots_ - session_slots_ + queue_.size() - sessions + reserved_places_;
  slots.jobs = config_->concurrency - std::min(config_->concurrency, jobs);
  slots.sessions = config_->sessions - std::min(config_->sessions, session_slots_ + sessions);
  return slots;
}

void ActiveJobs::leave_queue(const JobHandle& job) {
  const std::scoped_lock lock(mutex_);
  std::erase(queue_, job);
}

void ActiveJobs::abandon(const JobHandle& job) {
  const std::scoped_lock lock(mutex_);
  free_slot(*job);
}

JobHandle ActiveJobs::find(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : found->second;
}

std::vector<JobRecord> ActiveJobs::records() {
  const std::scoped_lock lock(mutex_);
  std::vector<JobRecord> records;
  for (const auto& [id, job] : jobs_) {
    if (job->is_published) records.push_back(job->record);
  }
  return records;
}

JobRecord ActiveJobs::record_of(const JobHandle& job) {
  const std::scoped_lock lock(mutex_);
  return job->record;
}

JobRecord ActiveJobs::await(const JobHandle& job, Duration wait) {
  std::unique_lock lock(mutex_);
  job->changed.wait_for(lock, std::clamp(wait, Duration{}, longest_wait), [&] {
    const JobState state = job->record.state;
    return has_ended(state) || (state != JobState::running && counts_.is_draining);
  });
  // Another thread is starting it, and it would be wrong to say that it still waits for its turn.
  job->changed.wait(lock,
                    [&] { return job->record.state != JobState::queued || !job->slot_taken; });
  return job->record;
}

std::vector<UnstartedJob> ActiveJobs::unstarted() {
  const std::scoped_lock lock(mutex_);
  std::vector<UnstartedJob> found;
  for (const auto& [id, job] : jobs_) {
    if (job->is_published && job->record.state != JobState::running)
      found.push_back({job, id, job->record.state, job->record.expires});
  }
  return found;
}

JobCounts ActiveJobs::counts() {
  const std::scoped_lock lock(mutex_);
  JobCounts counts = counts_;
  counts.is_full = is_queue_full();
  for (const auto& [id, job] : jobs_) ++counts.by_state[std::to_underlying(job->record.state)];
  return counts;
}

void ActiveJobs::interrupt(const JobHandle& job, Interruption why) {
  const std::scoped_lock lock(mutex_);
  job->interrupt(why);
}

Interruption ActiveJobs::interruption_of(const JobHandle& job) {
  const std::scoped_lock lock(mutex_);
  return job->interruption;
}

void ActiveJobs::drain() {
  const std::scoped_lock lock(mutex_);
  counts_.is_draining = true;
  for (const auto& [id, job] : jobs_) job->changed.notify_all();
}

void ActiveJobs::stop() {
  const std::scoped_lock lock(mutex_);
  counts_.is_draining = counts_.is_stopping = true;
  for (const auto& [id, job] : jobs_) {
    if (job->slot_taken) job->interrupt(Interruption::shutdown);
    job->changed.notify_all();
  }
}

bool ActiveJobs::is_stopping() {
  const std::scoped_lock lock(mutex_);
  return counts_.is_stopping;
}

bool ActiveJobs::has_used_slots() {
  const std::scoped_lock lock(mutex_);
  return used_slots_ > 0;
}

void ActiveJobs::await_free_slots() {
  std::unique_lock lock(mutex_);
  slot_freed_.wait(lock, [&] { return used_slots_ == 0; });
}

}  // namespace policyc::gateway
