// Decides when a job changes its state. Every change takes the same steps:
//
//   LockedJob job = lock(handle);                   // this job's lock, and no other's
//   if (job.record.state != JobState::queued) …     // another thread may have come first
//   advance(job, {JobState::expired, "…"});         // to the JobStore, and then to ActiveJobs
//   follow_up(std::move(job));                      // unlocks, and starts whoever is next
//
// So nobody hears of a change before the disk has it, and disk work holds up only its own job.
//
// Callers' own threads propose and cancel. `Runners` reports the end of each running job. One more
// thread sleeps until a request is signed or rejected, or something expires.
#pragma once

#include <atomic>
#include <cstdint>
#include <expected>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "runtime/client/policyrun.h"
#include "runtime/gateway/core/active_jobs.h"
#include "runtime/gateway/core/approval.h"
#include "runtime/gateway/core/metrics.h"
#include "runtime/gateway/core/notifier.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/core/runners.h"
#include "runtime/gateway/store/job_store.h"

namespace policyc::gateway {

using RecordOrRefusal = std::expected<JobRecord, Reply>;

struct SchedulerCounts {
  JobCounts jobs;
  std::uint64_t accepted = 0;
  std::uint64_t repeated = 0;  // proposals
  std::uint64_t damaged = 0;   // jobs with no sound record
  PoolCounts prepared{};
};

// A proposal that has been read, by a caller of these `offers`.
struct Submission {
  const Offers& offers;
  const Caller& caller;
  const ProposedJob& job;
  Digest digest;
  std::string traceparent;
  std::optional<Reply> obstacle;  // the answer, unless the job already exists
};

class Scheduler {
 public:
  Scheduler(LiveOffers& offers, Reporter& reporter, client::Policyrun policyrun,
            ApprovalWatch approvals, Wakeups wakeups);
  ~Scheduler() { shut_down(); }

  // Takes up what the state folder holds, and starts the threads, which block every signal.
  Result<> start();
  // After `LiveOffers::replace`.
  void notice_reload();
  // Takes no more jobs, and starts none. True once none is running.
  bool drain();
  void shut_down();

  RecordOrRefusal propose(const Submission& submission);
  RecordOrRefusal get(const Caller& caller, std::string_view id, Duration wait);
  RecordOrRefusal cancel(const Caller& caller, std::string_view id);
  // Calls `decide` under the lock of a job that waits for people, and then sees whether it still
  // does.
  RecordOrRefusal while_waiting(
      const Caller& caller, std::string_view id,
      const std::function<std::optional<Reply>(const JobRecord&)>& decide);
  // Oldest first.
  std::vector<JobRecord> unended_jobs_of(const Caller& caller);
  // Of the caller's tenants, ended or not, oldest first. The caller may not see them all.
  std::vector<JobHeading> headings_for(const Caller& caller);
  Uploads& uploads() { return uploads_; }
  LabelledMetrics& metrics() { return metrics_; }
  Result<> check_sandboxes() { return runners_.check_sandboxes(); }
  // Only for one that `get` has given to the caller.
  LiveSessions& live_sessions() { return live_sessions_; }
  SchedulerCounts counts();

 private:
  struct LockedJob {
    JobLock lock;
    JobHandle handle;  // null if the job had already ended
    JobRecord record;
  };
  using JobOrRefusal = std::expected<LockedJob, Reply>;

  LockedJob lock(const JobHandle& handle);
  void advance(LockedJob& job, const StateChange& change, bool is_accepted = false);
  void publish(const JobHandle& handle, const JobRecord& record, bool is_accepted = false);
  void follow_up(LockedJob job);

  // For callers.
  std::expected<JobLock, Reply> lock_for(const Caller& caller, std::string_view id);
  std::expected<std::optional<LockedJob>, Reply> open(const Caller& caller, JobLock& lock);
  JobOrRefusal find(const Caller& caller, std::string_view id);
  JobOrRefusal create(const Submission& submission, JobLock lock, JobRecord record);
  JobRecord answer(LockedJob job, Duration wait);

  // For jobs that an earlier gateway left.
  LockedJob take_over(JobLock lock, JobRecord record);
  void resume(LockedJob& job);

  void review(const JobHandle& handle);
  void start_due_jobs();
  void start_job(const JobHandle& handle);
  void finish(const JobHandle& handle, const JobEnd& end);
  Duration expire_late_jobs();
  void keep_watch();

  LiveOffers& offers_;
  Reporter& reporter_;
  JobStore store_;
  Uploads uploads_;
  LabelledMetrics metrics_;
  Notifier notifier_;
  ActiveJobs active_;
  ApprovalWatch approvals_;
  LiveSessions live_sessions_;
  Runners runners_;
  std::atomic<std::uint64_t> accepted_ = 0;
  std::atomic<std::uint64_t> repeated_ = 0;
  std::thread watcher_;
  std::once_flag stopped_;
};

}  // namespace policyc::gateway
