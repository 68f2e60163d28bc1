// What a caller is told of a job: its record, and once it has ended, its receipt and its files. An
// output is given out only if it still has the digest in the receipt. All that the job itself wrote
// goes under `untrusted`, within the configured sizes.
#pragma once

#include <mutex>
#include <string>

#include "runtime/evidence/invalidation.h"
#include "runtime/gateway/core/offer.h"
#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

// Any thread may use it.
class Reporter {
 public:
  explicit Reporter(const Offers& offers) : offers_(offers), invalidated_(offers.config.home) {}
  // The result is read from the disk each time, so none is held in memory.
  Json report(const JobRecord& record);

 private:
  bool is_invalidated(const Receipt& receipt, const JobFolder& folder);

  const Offers& offers_;
  std::mutex mutex_;
  evidence::InvalidatedJobs invalidated_;
};

// Takes the job's folder, the home and the bundles' paths out of a message. `id` may be empty.
std::string without_host_paths(const GatewayConfig& config, const std::string& id,
                               std::string text);

}  // namespace policyc::gateway
