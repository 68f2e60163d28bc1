// Which ended jobs are still on disk, and how much of it each tenant's take. The caller locks.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/gateway/core/job_record.h"

namespace policyc::gateway {

// Of the logs, outputs and records that an ended job leaves, in whole blocks.
Size measure_kept_files(const JobFolder& folder);

class KeptJobs {
 public:
  explicit KeptJobs(const GatewayConfig& config) : config_(config) {}

  // In the order in which they ended.
  void add(const JobRecord& record);
  // Forgets an earlier job of this id, whose entry would otherwise have the new one dropped.
  void forget_namesake(const JobRecord& record);
  // Forgets the jobs beyond `keep_jobs` or `keep_for`, and gives their ids. `now` is by the
  // AgeClock.
  std::vector<std::string> take_surplus(Duration now);
  // Fails, with the remedy, once the tenant's jobs take `keep_bytes`.
  Result<> check_room(const std::string& tenant);

 private:
  struct Entry {
    std::string id;
    Timestamp ended;
    Duration ended_by_age_clock{};
    Size size;
  };
  struct Tenant {
    std::deque<Entry> jobs;
    Size size;
  };
  [[nodiscard]] bool is_old(const Entry& job, Duration now) const;

  const GatewayConfig& config_;
  std::map<std::string, Tenant> tenants_;
};

}  // namespace policyc::gateway
