#include <fcntl.h>
#include <sys/eventfd.h>

#include <csignal>

#include "runtime/gateway/core/scheduler.h"
#include "runtime/support/console.h"
#include "runtime/support/process.h"

namespace policyc {
namespace {

void print_trouble(const Result<>& result) {
  if (!result) print_error("policygate", result.error().message);
}

}  // namespace

// In order of arrival, passing over the callers that are at their own limit.
void Scheduler::dispatch() {
  for (auto next = queue_.begin();
       next != queue_.end() && running_ < config_.concurrency && !is_stopping_;) {
    JobRecord& record = (*next)->record;
    Load& load = loads_[record.caller];
    if (load.running >= config_.caller_named(record.caller)->concurrency) {
      ++next;
      continue;
    }
    ++load.running;
    ++running_;
    record.state = JobState::running;
    dispatched_.push_back(*next);
    next = queue_.erase(next);
    has_work_.notify_one();
  }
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
    if (ending.needs_reconciling) reconcile_home(runtime_program_, config_);
    // Freeing the old record's block can wait for the disk, so it is held until the caller is
    // woken.
    Fd old_record = open_file(JobFolder(config_, record.id).record(), O_PATH).value_or(Fd());
    store_end(record, ending);

    lock.lock();
    --running_;
    --loads_[record.caller].running;
    counts_.accepted += ending.accepted ? 1 : 0;
    counts_.running_time.milliseconds += monotonic_time().milliseconds - started.milliseconds;
    retire(job, record);
    dispatch();
    lock.unlock();
    old_record.reset();
    lock.lock();
    drop_surplus(lock);
  }
}

// Without the lock. Nobody else changes the record of a running job.
Ending Scheduler::run(const JobPointer& job) {
  const JobRecord& record = job->record;
  if (record.expires <= current_time()) return {JobState::expired, "it did not start in time"};
  const auto process = start_runtime(runtime_program_, config_, record);
  if (!process)
    return {JobState::rejected, "the host did not start it: " + process.error().message};

  Lock lock(mutex_);
  job->process = process->descriptor.get();
  if (job->interruption != Interruption::none) interrupt(*job, job->interruption);
  lock.unlock();
  const std::string messages = wait_for_runtime(*process);
  lock.lock();
  job->process = -1;
  const Interruption interruption = job->interruption;
  lock.unlock();
  return ending_of(config_, record.id, interruption, messages);
}

void Scheduler::interrupt(Job& job, Interruption why) {
  if (job.interruption != Interruption::cancel) job.interruption = why;
  if (job.process >= 0) std::ignore = send_signal(job.process, SIGTERM);
}

void Scheduler::store_end(JobRecord& record, const Ending& ending) const {
  const JobFolder folder(config_, record.id);
  record.state = ending.state;
  record.detail = ending.detail;
  if (has_ended(record.state)) {
    record.ended = current_time();
  } else {
    print_trouble(remove_tree(folder.receipt()));
  }
  print_trouble(write_job_record(folder, record));
  if (!has_ended(record.state)) return;
  print_trouble(remove_tree(folder.request()));
  print_trouble(remove_tree(folder.files()));
}

void Scheduler::retire(const JobPointer& job, const JobRecord& ended) {
  job->record = ended;
  job->changed.notify_all();
  if (!has_ended(ended.state)) return;
  ++counts_.by_state[static_cast<std::size_t>(ended.state)];
  kept_.add(ended);
  forget(job);
}

void Scheduler::end_unstarted(const JobPointer& job, const Ending& ending) {
  stop_watching(*job);
  std::erase(queue_, job);
  JobRecord record = job->record;
  store_end(record, ending);
  retire(job, record);
}

void Scheduler::drop_surplus(Lock& lock) {
  const std::vector<std::string> paths = kept_.take_surplus();
  if (paths.empty()) return;
  lock.unlock();
  for (const std::string& path : paths) print_trouble(remove_tree(path));
  lock.lock();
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
  });
}

}  // namespace policyc
