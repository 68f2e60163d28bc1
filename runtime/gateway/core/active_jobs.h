// The jobs that have not ended, as they stand in memory: who may add one, whose turn it is, and who
// waits for news. There are `concurrency` slots, and a job holds one from its turn until it ends.
// Sessions mostly wait, so they have slots of their own.
//
// All callers share the one lock here, so this class touches no file. It changes no job's state
// either: whoever has advanced a job in the store calls `publish`. Any thread may use it.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <expected>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/gateway/core/config.h"
#include "runtime/gateway/core/reply.h"
#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

// Why a running job is being stopped. `crash` is that of the gateway that started it.
enum class Interruption : std::uint8_t { none, cancel, shutdown, crash };

struct ActiveJob;
// It stays good after its job has ended.
using JobHandle = std::shared_ptr<ActiveJob>;

struct UnstartedJob {
  JobHandle handle;
  std::string id;
  JobState state;
  Timestamp expires;
};

struct JobCounts {
  // For a state that has ended, since the start; for the others, now.
  std::array<std::uint64_t, names_of(JobState{}).size()> by_state{};
  Duration running_time{};
  bool is_full = false;
  bool is_draining = false;  // also once it is stopping
  bool is_stopping = false;
};

// Those that no job in the queue will take.
struct FreeSlots {
  std::uint64_t jobs = 0;
  std::uint64_t sessions = 0;
  std::optional<Reply> refusal{};  // unless another job could at least be queued
};

Reply too_many_pending(std::uint64_t count);
Reply too_many_proposals(std::uint64_t per_minute, std::uint64_t seconds_to_wait);

class ActiveJobs {
 public:
  explicit ActiveJobs(std::shared_ptr<const GatewayConfig> config) : config_(std::move(config)) {}
  void reconfigure(std::shared_ptr<const GatewayConfig> config);

  // A job that either of these adds counts towards the limits, but has no turn until `publish`.
  // A new job, unless the caller or the gateway is at a limit.
  std::expected<JobHandle, Reply> reserve(const Caller& caller, const JobRecord& record);
  // A job that an earlier gateway took, whatever the limits.
  JobHandle adopt(const JobRecord& record);
  // For a job that was never published.
  void withdraw(const JobHandle& job);

  // Tells those who wait. A queued job joins the end of the queue, a running one holds a slot, and
  // one that has ended is forgotten.
  void publish(const JobHandle& job, const JobRecord& record);
  // Gives a slot to the first queued job whose caller is within its own `concurrency`, or is null.
  JobHandle take_next();
  // In a cluster a job also needs a turn, since its caller's `concurrency` holds for all members.
  void give_turn(const JobHandle& job);
  bool has_turn(const JobHandle& job);
  // For a job that got a slot and no turn. Its caller's others wait with it until `retry`, or until
  // one of them ends.
  void put_back(const JobHandle& job, Instant retry);
  bool has_queued_jobs();
  FreeSlots free_slots();
  // Keeps a queued job from being given a slot while its end is written.
  void leave_queue(const JobHandle& job);
  // Frees the slot of a job that stays running, for the next gateway to find.
  void abandon(const JobHandle& job);

  JobHandle find(const std::string& id);
  JobRecord record_of(const JobHandle& job);
  // The record, once the job has ended, or after `wait`.
  JobRecord await(const JobHandle& job, Duration wait);
  std::vector<UnstartedJob> unstarted();
  std::vector<JobRecord> records();
  JobCounts counts();

  // A cancel outranks whatever follows it.
  void interrupt(const JobHandle& job, Interruption why);
  Interruption interruption_of(const JobHandle& job);

  // Takes no more jobs, gives no more slots, and ends the waits for jobs that have not started.
  void drain();
  // The same, and it interrupts the jobs that have a slot.
  void stop();
  bool is_stopping();
  bool has_used_slots();
  void await_free_slots();

 private:
  struct Load {
    std::uint64_t unended = 0;
    std::uint64_t running = 0;
    std::uint64_t sessions = 0;  // among those
    double spent = 0;            // proposals, draining at the caller's rate
    Instant spent_at{};
    std::array<Instant, 2> held_until{};  // its jobs, and its sessions

    Instant& hold_on(const JobRecord& record) { return held_until.at(record.is_session ? 1 : 0); }
  };

  // These expect the lock.
  std::expected<void, Reply> check_limits(const Caller& caller, JobState state);
  [[nodiscard]] bool is_queue_full() const;
  [[nodiscard]] std::optional<Reply> lack_of_room(JobState state) const;
  JobHandle add(const JobRecord& record);
  void end_reservation(ActiveJob& job);
  void take_slot(ActiveJob& job);
  void free_slot(ActiveJob& job);
  void forget(ActiveJob& job);

  std::mutex mutex_;
  std::shared_ptr<const GatewayConfig> config_;
  std::condition_variable slot_freed_;
  std::map<std::string, JobHandle> jobs_;
  std::deque<JobHandle> queue_;
  std::map<std::string, Load> loads_;  // by caller
  std::uint64_t reserved_places_ = 0;  // in the queue
  std::uint64_t used_slots_ = 0;
  std::uint64_t session_slots_ = 0;  // among those
  bool may_have_next_ = false;       // saves searching a queue that cannot move
  JobCounts counts_;
};

}  // namespace policyc::gateway
