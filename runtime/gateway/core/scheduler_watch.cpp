#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>

#include "runtime/gateway/core/approval.h"
#include "runtime/gateway/core/scheduler.h"

namespace policyc::gateway {

Result<> Scheduler::start() {
  changes_.reset(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!changes_) return fail_errno("cannot watch for approvals with inotify");
  alarm_.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!alarm_) return fail_errno("cannot make an event descriptor");
  // A key may be trusted after it has signed.
  home_watch_ = inotify_add_watch(changes_.get(), config_.home.c_str(), IN_MOVED_TO);
  if (home_watch_ < 0) return fail_errno("cannot watch {}", config_.home);
  TRY(recover());

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  trash_thread_ = std::thread([this] { trash_.keep_empty(); });
  threads_.reserve(config_.concurrency + 1);
  threads_.emplace_back([this] { watch(); });
  while (threads_.size() <= config_.concurrency) threads_.emplace_back([this] { work(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return {};
}

void Scheduler::stop_watching(Job& job) {
  if (job.watch < 0) return;
  inotify_rm_watch(changes_.get(), job.watch);
  by_watch_.erase(std::exchange(job.watch, -1));
}

void Scheduler::review(Lock& lock, const JobPointer& job) {
  JobRecord& record = job->record;
  if (record.state != JobState::waiting) return;
  const JobFolder folder(config_, record.id);
  std::optional<Decision> decision = read_decision(folder);
  if (!decision || !decision->is_rejection) {
    if (record.expires <= current_time()) {
      end_unstarted(job, {JobState::expired, "it was not approved in time"});
      return;
    }
    // Checking signatures must not hold up other jobs. One that arrives meanwhile is an event of
    // its own, and `decide` sees a rejection.
    const JobRecord copy = record;
    lock.unlock();
    const Result<> approved = check_approved(offers_, copy);
    lock.lock();
    if (record.state != JobState::waiting) return;
    if (!approved) {
      // Approved before a restart, it is no longer listed as pending, so nobody would sign again.
      if (decision) end_unstarted(job, {JobState::rejected, approved.error().message});
      return;
    }
    const auto decided = decide(folder, {});
    decision = decided ? *decided : Decision{true, decided.error().message};
  }
  if (decision->is_rejection) {
    end_unstarted(job, {JobState::rejected, decision->reason});
    return;
  }
  // On disk it stays waiting until it starts, so a restart checks its signatures again.
  stop_watching(*job);
  record.state = JobState::queued;
  queue_.push_back(job);
  dispatch();
}

void Scheduler::review_changed(Lock& lock) {
  std::set<int> changed;
  bool is_everything = false;
  std::array<char, 8192> buffer{};
  for (ssize_t filled = 0; (filled = read(changes_.get(), buffer.data(), buffer.size())) > 0;) {
    for (std::size_t at = 0; std::cmp_less(at, filled);) {
      inotify_event event{};
      std::memcpy(&event, &buffer[at], sizeof event);
      const std::string_view name = event.len > 0 ? &buffer[at + sizeof event] : "";
      is_everything = is_everything || (event.mask & IN_Q_OVERFLOW) != 0 ||
                      (event.wd == home_watch_ && name == "trust.json");
      changed.insert(event.wd);
      at += sizeof event + event.len;
    }
  }
  std::vector<JobPointer> due;
  for (const auto& [id, job] : jobs_) {
    if (!job->is_frozen || job->record.state != JobState::waiting) continue;
    if (is_everything || job->watch < 0 || changed.contains(job->watch)) due.push_back(job);
  }
  for (const JobPointer& job : due) review(lock, job);
}

// Gives the time until there may be more to do.
Duration Scheduler::expire() {
  const Timestamp now = current_time();
  Duration pause = std::min(seconds(unsaved_.empty() ? 60 : 1), config_.keep_for);
  std::vector<JobPointer> late;
  for (const auto& [id, job] : jobs_) {
    if (!job->is_frozen || job->record.state == JobState::running) continue;
    const Duration left{job->record.expires.unix_milliseconds - now.unix_milliseconds};
    if (left.milliseconds <= 0) {
      late.push_back(job);
      continue;
    }
    pause = std::min(pause, left);
    // The user's inotify watches have run out.
    if (job->record.state == JobState::waiting && job->watch < 0)
      pause = std::min(pause, seconds(1));
  }
  for (const JobPointer& job : late) {
    const bool was_waiting = job->record.state == JobState::waiting;
    end_unstarted(job, {JobState::expired,
                        was_waiting ? "it was not approved in time" : "it did not start in time"});
  }
  return pause;
}

void Scheduler::watch() {
  Lock lock(mutex_);
  while (!is_stopping_) {
    review_changed(lock);
    const Duration pause = expire();
    store_unsaved();
    drop_surplus();
    lock.unlock();
    age_clock_.save();
    std::array<pollfd, 2> wanted{{{changes_.get(), POLLIN, 0}, {alarm_.get(), POLLIN, 0}}};
    poll(wanted.data(), wanted.size(), static_cast<int>(pause.milliseconds));
    eventfd_t ignored = 0;
    eventfd_read(alarm_.get(), &ignored);
    lock.lock();
  }
}

}  // namespace policyc::gateway
