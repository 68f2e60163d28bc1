#include <sys/eventfd.h>

#include <csignal>

#include "runtime/gateway/core/runtime_process.h"
#include "runtime/gateway/core/scheduler.h"
#include "runtime/gateway/core/trouble.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::gateway {
namespace {

// What a runtime that was told to stop may take beyond its job's `grace`.
constexpr Duration time_to_conclude = seconds(10);
// So that a record still fits the block that it had while its job ran.
constexpr std::size_t detail_limit = 2000;

}  // namespace

// In order of arrival, passing over the callers that are at their own limit.
void Scheduler::dispatch() {
  for (auto next = queue_.begin();
       next != queue_.end() && running_ < config_.concurrency && !is_stopping_;) {
    const std::string& caller = (*next)->record.caller;
    if (loads_[caller].running >= config_.caller_named(caller)->concurrency) {
      ++next;
      continue;
    }
    give_to_worker(*next);
    next = queue_.erase(next);
  }
}

void Scheduler::give_to_worker(const JobPointer& job) {
  ++loads_[job->record.caller].running;
  ++running_;
  job->record.state = JobState::running;
  dispatched_.push_back(job);
  has_work_.notify_one();
}

void Scheduler::work() {
  Lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return is_stopping_ || !dispatched_.empty(); });
    if (dispatched_.empty()) return;
    const JobPointer job = std::move(dispatched_.front());
    dispatched_.pop_front();
    JobRecord record = job->record;
    lock.unlock();

    const Duration started = monotonic_time();
    const Ending ending = run(job);
    const Result<> stored = store_end(record, ending);

    lock.lock();
    --running_;
    --loads_[record.caller].running;
    counts_.accepted += ending.accepted ? 1 : 0;
    counts_.running_time.milliseconds += monotonic_time().milliseconds - started.milliseconds;
    retire(job, record, stored);
    if (record.state == JobState::queued) {
      job->is_inherited = false;
      if (std::exchange(job->interruption, Interruption::none) == Interruption::cancel) {
        end_unstarted(job, {JobState::cancelled, "it never started"});
      } else {
        resume(lock, job);
      }
    }
    drop_surplus();
    dispatch();
  }
}

// Without the lock. Nobody else changes the record of a running job.
Ending Scheduler::run(const JobPointer& job) {
  const JobRecord& record = job->record;
  if (job->is_inherited) return settle(job, "the gateway was killed");
  if (record.expires <= current_time()) return {JobState::expired, "it did not start in time"};
  Lock lock(mutex_);
  const Result<> room = kept_.check_room(record.tenant);
  lock.unlock();
  if (!room) return {JobState::rejected, room.error().message};
  const auto process = start_runtime(runtime_program_, config_, record);
  if (!process)
    return {JobState::rejected, "the host did not start it: " + process.error().message};
  await_exit(*job, process->descriptor);
  return settle(job, wait_for_runtime(*process));
}

// Without the lock. A job has no answer while any process could still add to its evidence.
Ending Scheduler::settle(const JobPointer& job, const std::string& last_words) {
  while (true) {
    if (job->is_inherited) await_exit(*job, find_runtime(config_, job->record.id));
    Lock lock(mutex_);
    const Interruption interruption = job->interruption;
    const bool is_last_look = is_stopping_;
    lock.unlock();
    Ending ending = find_ending(offers_, runtime_program_, job->record, interruption, last_words);
    if (ending.state != JobState::running || is_last_look) return ending;
  }
}

// Without the lock. A runtime that is told to stop, and does not, is killed, and its job with it.
void Scheduler::await_exit(Job& job, const Fd& process) {
  if (!process) return;
  const auto offer = offers_.by_name.find(job.record.policy);
  const Duration grace =
      offer == offers_.by_name.end() ? Duration{} : offer->second.bundle.limits.grace;
  std::optional<Duration> deadline;
  Lock lock(mutex_);
  job.process = process.get();
  if (job.interruption != Interruption::none) interrupt(job, job.interruption);
  for (bool has_exited = false; !has_exited;) {
    const Duration now = monotonic_time();
    if (!deadline && job.interruption != Interruption::none)
      deadline = {now.milliseconds + grace.milliseconds + time_to_conclude.milliseconds};
    if (deadline && now >= *deadline) std::ignore = send_signal(process.get(), SIGKILL);
    lock.unlock();
    has_exited = wait_readable(process.get(), seconds(1));
    lock.lock();
  }
  job.process = -1;
}

void Scheduler::interrupt(Job& job, Interruption why) {
  if (job.interruption != Interruption::cancel) job.interruption = why;
  if (job.process < 0) return;
  // A suspended runtime would never see the first.
  for (const int signal : {SIGTERM, SIGCONT}) std::ignore = send_signal(job.process, signal);
}

// With or without the lock.
Result<> Scheduler::store_end(JobRecord& record, const Ending& ending) {
  const JobFolder folder(config_, record.id);
  record.state = ending.state;
  record.detail = shortened(ending.detail, detail_limit);
  if (record.state == JobState::running) return {};
  if (record.state == JobState::queued) {
    print_trouble(remove_tree(folder.receipt()));
    return write_job_record(folder, record);
  }
  record.attempt = ending.attempt;
  record.ended = current_time();
  record.ended_by_age_clock = age_clock_.now();
  record.number = ++last_number_;
  record.kept = measure_kept_files(folder);
  Result<> written = write_job_record(folder, record);
  discard_staged_copy(folder);
  return written;
}

void Scheduler::discard_staged_copy(const JobFolder& folder) {
  print_trouble(remove_tree(folder.request()));
  trash_.discard(folder.files());
}

void Scheduler::retire(const JobPointer& job, const JobRecord& ended, const Result<>& stored) {
  print_trouble(stored);
  job->record = ended;
  job->changed.notify_all();
  if (!has_ended(ended.state)) return;
  if (!stored) {
    unsaved_[ended.id] = ended;
    eventfd_write(alarm_.get(), 1);
  }
  ++counts_.by_state[static_cast<std::size_t>(ended.state)];
  kept_.forget_namesake(ended);
  kept_.add(ended);
  forget(job);
}

void Scheduler::end_unstarted(const JobPointer& job, const Ending& ending) {
  stop_watching(*job);
  std::erase(queue_, job);
  JobRecord record = job->record;
  const Result<> stored = store_end(record, ending);
  retire(job, record, stored);
}

void Scheduler::store_unsaved() {
  std::erase_if(unsaved_, [&](const auto& held) {
    return write_job_record(JobFolder(config_, held.first), held.second).has_value();
  });
}

void Scheduler::drop_surplus() {
  for (const std::string& id : kept_.take_surplus(age_clock_.now())) {
    // The operator removed its folder, and its correlation id has been used again.
    if (jobs_.contains(id)) continue;
    unsaved_.erase(id);
    trash_.discard(JobFolder(config_, id).path);
  }
}

void Scheduler::shut_down() {
  std::call_once(joined_, [&] {
    Lock lock(mutex_);
    is_stopping_ = true;
    for (const auto& [id, job] : jobs_) {
      if (job->record.state == JobState::running) interrupt(*job, Interruption::shutdown);
      job->changed.notify_all();
    }
    has_work_.notify_all();
    eventfd_write(alarm_.get(), 1);
    lock.unlock();
    for (std::thread& thread : threads_) thread.join();
    lock.lock();
    store_unsaved();
    lock.unlock();
    age_clock_.save();
    trash_.close();
    if (trash_thread_.joinable()) trash_thread_.join();
  });
}

}  // namespace policyc::gateway
