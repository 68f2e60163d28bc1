// Takes a running job from the start of its runner, a `policyrun run`, to its end.
//
// No thread waits for any one job. A single loop polls every runner's pidfd, and what may block is
// a task for a few fixed threads:
//
//   worker: start the runner ─▶ loop: wait for its exit ─▶ worker: read its receipt ─▶ on_end
//                                                             └─ none? ─▶ reconciler ─▶ on_end
//
// Reconciling may wait minutes for the evidence log, so it has a thread apart from the workers. One
// is enough, since one `policyrun` cleans up after every job.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <atomic>
#include "runtime/client/policyrun.h"
#include "runtime/gateway/core/active_jobs.h"
#include "runtime/gateway/core/job_end.h"
#include "runtime/gateway/core/live_sessions.h"
#include "runtime/gateway/core/offer.h"
#include "runtime/gateway/core/thread_pool.h"
#include "runtime/gateway/pool/pool.h"

namespace policyc::gateway {

// Two eventfds that do not block.
struct Wakeups {
  Fd loop;
  Fd pool;
};

struct PoolCounts {
  std::uint64_t ready = 0;
  std::uint64_t used = 0;
};

class Runners {
 public:
  // Is called on one of the threads here, once for each job. The exception is a job on which
  // another process is still at work when the gateway stops: that one is abandoned.
  using EndHandler = std::function<void(const JobHandle&, const JobEnd&)>;

  Runners(const LiveOffers& offers, client::Policyrun policyrun, ActiveJobs& active,
          LiveSessions& sessions, Wakeups wakeups, EndHandler on_end);

  void start();
  // Only once no job has a slot. A runner is told to stop when the worker that started it ends.
  void close();

  // Both take a job that has been published as running.
  void run(const JobHandle& job);
  // For a job whose runner an earlier gateway started.
  void take_over(const JobHandle& job);
  // Tells the runners of interrupted jobs to stop.
  void notice_interruptions() const;
  void notice_reload();
  // Whether this host can make a sandbox now. Unless one is waiting, it makes one to see.
  Result<> check_sandboxes();
  PoolCounts pool_counts() { return {pool_.ready_count(), prepared_used_}; }

 private:
  struct Run;
  using RunPointer = std::shared_ptr<Run>;

  // A run is with one thread at a time, which passes it on.
  Result<client::Runner> start_runner(Run& run);
  void launch(const RunPointer& run);
  void find_runner_of(const RunPointer& run);
  void watch(const RunPointer& run, client::Runner runner);
  void conclude(const RunPointer& run);
  void reconcile(const RunPointer& run, Instant since);
  Interruption interruption_of(const Run& run);

  void loop();
  std::optional<Instant> stop_if_interrupted(Run& run);

  const LiveOffers& offers_;
  client::Policyrun policyrun_;
  ActiveJobs& active_;
  LiveSessions& sessions_;
  Fd wakeup_;
  EndHandler on_end_;
  Pool pool_;
  std::atomic<std::uint64_t> prepared_used_ = 0;
  std::atomic<std::size_t> watched_jobs_ = 0;  // without sessions, which mostly wait

  std::mutex mutex_;
  std::list<RunPointer> arrivals_;  // for the loop
  bool is_closed_ = false;

  std::thread loop_;
  ThreadPool workers_;
  ThreadPool reconciler_;
};

}  // namespace policyc::gateway
