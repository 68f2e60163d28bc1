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
  std::optional<Instant> slot_taken{};
  Interruption interruption = Interruption::none;
  std::condition_variable changed{};

  void interrupt(Interruption why) {
    if (interruption != Interruption::cancel) interruption = why;
  }
};

std::expected<void, Reply> ActiveJobs::check_limits(const Caller& caller, JobState state) {
  if (counts_.is_draining) return refuse(Outcome::stopping, "the gateway is shutting down");
  Load& load = loads_[caller.name];
  if (load.unended - load.running >= caller.most_pending) {
    return refuse(
        Outcome::busy,
        fmt::format("busy: {} of your jobs have yet to start; try again later, or cancel one",
                    load.unended - load.running));
  }
  if (state == JobState::queued && is_queue_full()) {
    return refuse(Outcome::busy, "busy: the queue is full; try again later");
  }
  const auto rate = static_cast<double>(caller.proposals_per_minute);
  const Instant now = monotonic_time();
  const double minutes = (now - load.spent_at) / std::chrono::duration<double>(60);
  load.spent = std::max(0.0, load.spent - (minutes * rate));
  load.spent_at = now;
  if (load.spent + 1 > rate) {
    return refuse(Outcome::rate_limited,
                  fmt::format("you may propose {} jobs a minute; try again in {}s", rate,
                              std::ceil((load.spent + 1 - rate) * 60 / rate)));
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
  const auto next = std::ranges::find_if(queue_, [&](const JobHandle& job) {
    const Caller* caller = config_->caller_named(job->record.caller);
    // A reload has removed its caller, so its turn only ends it.
    if (caller == nullptr) return true;
    const Load& load = loads_[caller->name];
    if (job->record.is_session)
      return session_slots_ < config_->sessions && load.sessions < caller->sessions;
    return used_slots_ - session_slots_ < config_->concurrency &&
           load.running - load.sessions < caller->concurrency;
  });
  may_have_next_ = next != queue_.end();
  if (!may_have_next_) return nullptr;
  JobHandle job = std::move(*next);
  queue_.erase(next);
  take_slot(*job);
  return job;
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
