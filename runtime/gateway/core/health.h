// Whether the gateway can take jobs and keep their evidence. Any thread may ask.
#pragma once

#include <future>
#include <map>
#include <mutex>
#include <string>

#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {

// Whether the host still trusts the gateway's key, and which policies it would refuse now.
struct TrustStatus {
  Result<> gateway{};
  std::map<std::string, Error> unusable{};  // by the policy's name
};

// Trust may change at any time.
class TrustCheck {
 public:
  explicit TrustCheck(const Offers& offers) : offers_(offers) {}
  // Signatures are checked again only when trust.json or host.json has changed.
  TrustStatus now();

 private:
  const Offers& offers_;
  std::mutex mutex_;
  std::string checked_files_;
  TrustStatus status_;
};

// What would make any new job fail, or lose its record. It is cheap enough for each proposal.
Result<> check_room_for_jobs(const GatewayConfig& config);

// Anybody may ask for /healthz, so the cost of an answer must not grow with the log.
class HealthCheck {
 public:
  explicit HealthCheck(const GatewayConfig& config) : config_(config) {}
  // The error names the cause, and no policy or tenant.
  Result<> check(const TrustStatus& trust);

 private:
  struct ChainVerdict {
    Result<> result{};
    Instant stale_after{};
  };
  Result<> check_chain();

  const GatewayConfig& config_;
  std::mutex mutex_;
  std::string checked_version_;
  ChainVerdict verdict_;
  std::future<ChainVerdict> next_verdict_;
};

}  // namespace policyc::gateway
