// How long ended jobs stay on disk: the clock by which they age, the list of those that are kept,
// and the trash to which the rest go.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/base/units.h"
#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

struct Retention {
  Duration keep_for = std::chrono::days(7);
  std::uint64_t keep_jobs = 1000;     // ended ones, for each tenant
  Size keep_bytes = mebibytes(4096);  // likewise
};

Failure beyond_keep_bytes(Size keep_bytes);

// It counts the machine's uptime, summed over boots in a file, so setting the date does not move
// it. Whatever goes wrong with that file, it can only run slow.
class AgeClock {
 public:
  explicit AgeClock(std::string path);

  // In whole seconds. Any thread may ask.
  [[nodiscard]] Duration now() const;
  void save() const;
  // It has once shown `reading`, which makes up for a lost file. Only before other threads ask.
  void advance_to(Duration reading);

 private:
  std::string path_;
  seconds at_boot_{};
};

// Of the logs, outputs and records that an ended job leaves, in whole blocks.
Size measure_kept_files(const JobFolder& folder);

struct KeptJob {
  std::string id;
  std::uint64_t number = 0;  // tells it from a later job with the same id
  Timestamp ended;
  Duration ended_by_age_clock{};
  Size size;
  JobHeading heading;
};

// Each tenant's ended jobs. It touches no file, and its owner locks it.
class KeptJobs {
 public:
  explicit KeptJobs(const Retention& retention) : retention_(retention) {}

  void set_retention(const Retention& retention) { retention_ = retention; }
  [[nodiscard]] std::vector<JobHeading> headings() const;
  // In the order in which they ended.
  void add(const JobRecord& record);
  std::vector<KeptJob> jobs_of(const std::string& tenant);
  void forget(const std::string& tenant, const std::vector<KeptJob>& jobs);
  void forget_id(const std::string& tenant, const std::string& id);
  // Forgets the jobs beyond `keep_jobs` or `keep_for`, and gives their ids. `now` is by the
  // AgeClock.
  std::set<std::string> take_surplus(Duration now);
  Result<> check_room(const std::string& tenant);

 private:
  struct Tenant {
    std::deque<KeptJob> jobs;
    Size size;

    void forget_if(const auto& is_gone);
  };
  [[nodiscard]] bool is_old(const KeptJob& job, Duration now) const;

  Retention retention_;
  std::map<std::string, Tenant> tenants_;
};

// A folder, and the thread that empties it, so that nobody waits for a deletion.
class Trash {
 public:
  explicit Trash(std::string folder) : folder_(std::move(folder)) {}
  ~Trash() { close(); }

  // The path is gone on return. A missing one is fine. Any thread may call it.
  void discard(const std::string& path);
  // The thread begins with what a crash left.
  void start();
  // Returns once the thread has emptied the folder and ended.
  void close();

 private:
  void keep_empty();

  std::string folder_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_content_ = true;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace policyc::gateway
