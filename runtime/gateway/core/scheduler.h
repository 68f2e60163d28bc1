// The jobs that have not ended, and the threads that move them on:
//
//   proposed ─▶ waiting ─▶ queued ─▶ running ─▶ ended, and from then on only on disk
//
// Each of `concurrency` workers runs one job at a time. One more thread sleeps until a request is
// signed or rejected, or something expires, and another empties the trash.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <expected>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "runtime/gateway/core/age_clock.h"
#include "runtime/gateway/core/ending.h"
#include "runtime/gateway/core/gateway.h"
#include "runtime/gateway/core/kept_jobs.h"
#include "runtime/gateway/core/proposed_job.h"
#include "runtime/gateway/core/trash.h"
#include "runtime/base/file.h"

namespace policyc::gateway {

using RecordOrRefusal = std::expected<JobRecord, Reply>;

struct JobCounts {
  // For a state that has ended, since the start; for the others, now.
  std::array<std::uint64_t, names_of(JobState{}).size()> by_state{};
  std::uint64_t accepted = 0;
  std::uint64_t repeated = 0;
  std::uint64_t damaged = 0;  // jobs with no sound record
  Duration running_time{};
  bool is_stopping = false;
};

class Scheduler {
 public:
  Scheduler(const Offers& offers, std::string runtime_program);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // Takes up what the state folder holds, and starts the threads.
  Result<> start();
  void shut_down();

  // An `obstacle` is the answer unless the job already exists.
  RecordOrRefusal propose(const Caller& caller, const ProposedJob& proposed, const Digest& digest,
                          Duration wait, std::optional<Reply> obstacle);
  RecordOrRefusal get(const Caller& caller, std::string_view id, Duration wait);
  RecordOrRefusal cancel(const Caller& caller, std::string_view id);
  JobCounts counts();

 private:
  struct Job {
    JobRecord record;
    bool is_frozen = true;  // until then, only the proposing thread knows more than its id
    Interruption interruption = Interruption::none;
    bool is_inherited = false;  // an earlier gateway started its runtime
    int process = -1;           // the runtime's pidfd
    int watch = -1;
    std::condition_variable changed{};
  };
  using JobPointer = std::shared_ptr<Job>;
  using Lock = std::unique_lock<std::mutex>;

  struct Load {
    std::uint64_t unended = 0;
    std::uint64_t running = 0;
    double spent = 0;  // proposals, draining at the caller's rate
    Duration spent_at{};
  };

  // scheduler.cpp: what callers ask. Private functions expect the lock, but for the threads' own.
  // Those that are handed it may release it for a while.
  RecordOrRefusal find(Lock& lock, const Caller& caller, std::string_view id, JobPointer& job);
  Result<JobRecord> stored_record(const std::string& id);
  std::optional<Reply> make_room(const Caller& caller, bool needs_person);
  JobRecord await(Lock& lock, Job& job, Duration wait);
  void take_up(Lock& lock, const JobPointer& job);
  void forget(const JobPointer& job);

  // scheduler_work.cpp: running and ending.
  void dispatch();
  void give_to_worker(const JobPointer& job);
  void work();
  Ending run(const JobPointer& job);
  Ending settle(const JobPointer& job, const std::string& last_words);
  void await_exit(Job& job, const Fd& process);
  void interrupt(Job& job, Interruption why);
  Result<> store_end(JobRecord& record, const Ending& ending);
  void discard_staged_copy(const JobFolder& folder);
  void retire(const JobPointer& job, const JobRecord& ended, const Result<>& stored);
  void end_unstarted(const JobPointer& job, const Ending& ending);
  void store_unsaved();
  void drop_surplus();

  // scheduler_recovery.cpp: what an earlier gateway left.
  Result<> recover();
  void note_damage(const std::string& id, const Error& error);
  void keep(JobRecord& record);
  void take_over(Lock& lock, JobRecord record);
  void resume(Lock& lock, const JobPointer& job);

  // scheduler_watch.cpp: approval and expiry.
  void watch();
  void review(Lock& lock, const JobPointer& job);
  void review_changed(Lock& lock);
  Duration expire();
  void stop_watching(Job& job);

  const Offers& offers_;
  const GatewayConfig& config_;
  std::string runtime_program_;
  Fd changes_;  // inotify
  Fd alarm_;    // wakes the watching thread
  int home_watch_ = -1;
  AgeClock age_clock_;
  Trash trash_;
  std::atomic<std::uint64_t> last_number_ = 0;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::map<std::string, JobPointer, std::less<>> jobs_;
  std::map<int, JobPointer> by_watch_;
  std::deque<JobPointer> queue_;
  std::deque<JobPointer> dispatched_;  // counted as running, and about to get a worker
  std::map<std::string, Load> loads_;  // by caller
  std::uint64_t running_ = 0;
  std::uint64_t freezing_ = 0;  // on their way to the queue
  KeptJobs kept_;
  std::map<std::string, JobRecord> unsaved_;  // they have ended, and the disk does not say so yet
  std::set<std::string> damaged_;
  JobCounts counts_;
  bool is_stopping_ = false;

  std::once_flag joined_;
  std::vector<std::thread> threads_;
  std::thread trash_thread_;
};

}  // namespace policyc::gateway
