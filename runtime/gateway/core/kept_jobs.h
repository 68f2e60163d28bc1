// Which ended jobs are still on disk. The caller locks.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/gateway/core/job_record.h"

namespace policyc {

class KeptJobs {
 public:
  explicit KeptJobs(const GatewayConfig& config) : config_(config) {}

  // In the order in which they ended.
  void add(const JobRecord& record);
  // Renames the folders of jobs beyond `keep_jobs` or `keep_for`, and gives their new paths, so
  // that they can be removed without the lock.
  std::vector<std::string> take_surplus();

  static constexpr std::string_view dropped_suffix = ".dropped";

 private:
  struct Entry {
    std::string id;
    Timestamp ended;
  };
  const GatewayConfig& config_;
  std::map<std::string, std::deque<Entry>> by_tenant_;
};

}  // namespace policyc
