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
//
// scheduler_in_cluster.cpp has what a member of a cluster does besides.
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
#include "runtime/gateway/core/cluster.h"
#include "runtime/gateway/core/metrics.h"
#include "runtime/gateway/core/notifier.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/core/runners.h"
#include "runtime/gateway/core/unsettled_jobs.h"
#include "runtime/gateway/store/job_store.h"

namespace policyc::gateway {

using RecordOrRefusal = std::expected<JobRecord, Reply>;

// How soon a job that was refused a turn asks the cluster again.
inline constexpr Duration turn_interval{50};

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
  Placement placement;
};

class Scheduler {
 public:
  Scheduler(LiveOffers& offers, Reporter& reporter, client::Policyrun policyrun,
            ApprovalWatch approvals, Wakeups wakeups, Cluster* cluster);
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
  // Null on one machine.
  Cluster* cluster() { return cluster_; }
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
  [[nodiscard]] JobRecord new_record(const Submission& submission) const;
  [[nodiscard]] std::optional<Reply> obstacle_to(const Submission& submission,
                                                 const std::string& id) const;
  // It leaves the lock alone unless it succeeds.
  JobOrRefusal create(const Submission& submission, JobLock& lock, JobRecord record, bool has_turn);
  RecordOrRefusal answer_repeat(const Submission& submission, LockedJob job);
  RecordOrRefusal answer(LockedJob job, Duration wait);

  // For jobs that an earlier gateway left.
  LockedJob take_over(JobLock lock, JobRecord record);
  void resume(LockedJob& job);

  void review(const JobHandle& handle);
  void start_due_jobs();
  void start_job(const JobHandle& handle);
  void finish(const JobHandle& handle, const JobEnd& end);
  Duration expire_late_jobs();
  void keep_watch();

  // In a cluster.
  using SharedOrRefusal = std::expected<std::optional<cluster::SharedJob>, Reply>;
  void join_cluster();
  void leave_cluster();
  SharedOrRefusal look_up(const JobLock& lock);
  JobOrRefusal open_shared(const Caller& caller, JobLock& lock, const cluster::SharedJob& job);
  JobOrRefusal find_shared(const Caller& caller, JobLock& lock);
  std::optional<Reply> reason_not_to_claim(const Submission& submission, const JobRecord& record,
                                           const FreeSlots& slots);
  RecordOrRefusal propose_in_cluster(const Submission& submission, JobLock lock,
                                     const JobRecord& record);
  Result<> fetch_layers(const Submission& submission);
  bool take_turn(LockedJob& job);
  void share(const JobRecord& record);
  Result<bool> send(const JobRecord& record);
  RecordOrRefusal once_shared(JobRecord record, Duration wait);
  Result<> find_unsettled();
  void settle_soon(const std::string& id);
  Result<> settle(const std::string& id);
  Result<> settle_orphan(const cluster::SharedJob& job, bool may_have_started);
  void keep_cluster_tidy(bool can_judge_others);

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

  Cluster* cluster_;
  UnsettledJobs unsettled_;
  std::atomic<bool> is_tidying_ = false;
  Instant next_comparison_{};  // only the tidier uses it
  ThreadPool settlers_;
  ThreadPool tidier_;
  std::atomic<std::uint64_t> accepted_ = 0;
  std::atomic<std::uint64_t> repeated_ = 0;
  std::thread watcher_;
  std::once_flag stopped_;
};

}  // namespace policyc::gateway
