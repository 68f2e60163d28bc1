// What a caller is told of a job.
#pragma once

#include <mutex>
#include <string>

#include "runtime/evidence/invalidation.h"
#include "runtime/gateway/core/job_record.h"
#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {

// Any thread may use it.
class Reporter {
 public:
  explicit Reporter(const Offers& offers) : offers_(offers), invalidated_(offers.config.home) {}
  // The result is read from the disk each time, so none is held in memory.
  Json report(JobRecord record);

 private:
  bool evidence::is_invalidated(const Receipt& receipt, const JobFolder& folder);

  const Offers& offers_;
  std::mutex mutex_;
  evidence::InvalidatedJobs invalidated_;
};

// Takes the job's folder, the home and the bundles' paths out of a message. `id` may be empty.
std::string without_host_paths(const GatewayConfig& config, const std::string& id,
                               std::string text);

}  // namespace policyc::gateway
