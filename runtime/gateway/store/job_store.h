// The jobs on disk. Any thread may use the store, and each job has a lock of its own, so that slow
// work on one job's files holds up no other job:
//
//   const JobLock lock = store.lock(id);
//   std::optional<JobRecord> record = TRY(store.load(lock));
//   if (record) TRY(store.advance(lock, *record, {JobState::cancelled, "it never started"}));
//
// A thread holds one job's lock at a time, so there is no order of locks to get wrong.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/gateway/store/job_record.h"
#include "runtime/gateway/store/retention.h"
#include "runtime/home/home.h"

namespace policyc::gateway {

class JobStore;

// The sole right to read or change one job's record. The job need not exist.
class JobLock {
 public:
  JobLock(JobLock&& other) noexcept
      : store_(std::exchange(other.store_, nullptr)), id_(std::move(other.id_)) {}
  JobLock& operator=(JobLock&&) = delete;
  ~JobLock() { release(); }

  [[nodiscard]] const std::string& id() const;
  void release();

 private:
  friend JobStore;
  JobLock(JobStore& store, std::string id) : store_(&store), id_(std::move(id)) {}

  JobStore* store_;
  std::string id_;
};

struct StateChange {
  JobState to;
  std::string detail{};   // why, for the job's caller
  std::string attempt{};  // whose receipt is the result, if any is
};

class JobStore {
 public:
  JobStore(StateFolder state, Home home, const Retention& retention);

  // Comes first. It tidies what a crash left, and gives the jobs that have not ended, oldest first.
  // It reads no evidence log, so that the gateway's first answer need not wait for that.
  Result<std::vector<JobRecord>> recover();
  // Starts the thread that deletes what has been discarded.
  void start();
  // Saves what it can, and waits for the deletions.
  void close();

  // Waits for it.
  [[nodiscard]] JobLock lock(std::string id);
  // Gives nothing if there is no such job, and fails if its record is damaged.
  Result<std::optional<JobRecord>> load(const JobLock& lock);
  // Makes the job's folder, has `stage` fill it and complete the record, and saves that. A failure
  // leaves nothing behind.
  Result<> create(const JobLock& lock, JobRecord& record, const std::function<Result<>()>& stage);
  // The only way to change a job's state. The change must be one of `transitions`. An error means
  // that it was made and could not be saved; an end is then held in memory until `save` succeeds.
  Result<> advance(const JobLock& lock, JobRecord& record, const StateChange& change);

  // Whether any runner has used the job's approval. True if that cannot be told.
  [[nodiscard]] bool was_started(const std::string& id) const;
  // Fails, with the remedy, once the tenant's ended jobs take `keep_bytes`.
  Result<> check_room(const std::string& tenant);
  [[nodiscard]] std::size_t damaged_count();
  [[nodiscard]] std::vector<JobHeading> ended_jobs();
  void set_retention(const Retention& retention);
  // A job stays on disk for as long as `is_needed` says so. Only before `recover`.
  void keep_while(std::function<bool(const std::string& id)> is_needed) {
    is_needed_ = std::move(is_needed);
  }

  // Discards the ended jobs that are beyond `keep_jobs` or `keep_for`. One that is locked is left
  // for `load` or the next call.
  void drop_surplus();
  // Saves the age clock, and the ends that the disk has refused. False if it still refuses one.
  // It waits for jobs' locks, so its caller must hold none.
  bool save();

 private:
  friend JobLock;

  std::optional<JobLock> try_lock(std::string id);
  Result<> write_end(const JobFolder& folder, JobRecord& record, Durability durability);
  void recover_ended(JobRecord& record);
  void discard_staged_copy(const JobFolder& folder);
  void drop_if_surplus(const JobLock& lock);
  void forget_earlier_job(const JobRecord& record);
  void note_damage(const std::string& id, const Error& error);

  StateFolder state_;
  Home home_;
  AgeClock age_clock_;
  Trash trash_;
  std::function<bool(const std::string& id)> is_needed_;
  std::atomic<std::uint64_t> last_number_ = 0;

  // Guards what follows, and is never held during disk work.
  std::mutex mutex_;
  std::condition_variable unlocked_;
  std::set<std::string> locked_;
  KeptJobs kept_;
  std::set<std::string> surplus_;             // no longer kept, and still on disk
  std::map<std::string, JobRecord> unsaved_;  // they have ended, and the disk does not say so yet
  std::set<std::string> damaged_;
};

}  // namespace policyc::gateway
