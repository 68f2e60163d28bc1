// Whether the gateway can take jobs and keep their evidence.
#pragma once

#include <future>
#include <mutex>

#include "runtime/gateway/core/standing.h"

namespace policyc::gateway {

// What would make any new job fail, or lose its record. It is cheap enough for each proposal.
Result<> check_room_for_jobs(const GatewayConfig& config);

// Anybody may ask for /healthz, so the cost of an answer must not grow with the log.
class HealthCheck {
 public:
  explicit HealthCheck(const GatewayConfig& config) : config_(config) {}
  // The error names the cause, and no policy or tenant.
  Result<> check(const Standing& standing);

 private:
  struct ChainVerdict {
    Result<> result{};
    Duration stale_after{};
  };
  Result<> check_chain();

  const GatewayConfig& config_;
  std::mutex mutex_;
  std::string checked_version_;
  ChainVerdict verdict_;
  std::future<ChainVerdict> next_verdict_;
};

}  // namespace policyc::gateway
