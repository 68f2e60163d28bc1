// Whether the gateway can take jobs and keep their evidence. Any thread may ask.
#pragma once

#include <future>
#include <map>
#include <mutex>
#include <string>

#include <functional>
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
  // Signatures are checked again only when the offers, trust.json or host.json have changed.
  TrustStatus of(const Offers& offers);

 private:
  std::mutex mutex_;
  std::string checked_files_;
  TrustStatus status_;
};

// What would make any new job fail, or lose its record. It is cheap enough for each proposal.
Result<> check_room_for_jobs(const GatewayConfig& config);

// Anybody may ask for /readyz too, so a costly check is made by one thread at a time, and its
// answer stands for a while.
class RecentCheck {
 public:
  Result<> answer(const std::function<Result<>()>& check);

 private:
  std::mutex mutex_;
  Result<> last_;
  Instant stale_after_{};
};

// Anybody may ask for /healthz, so the cost of an answer must not grow with the log.
class HealthCheck {
 public:
  explicit HealthCheck(Home home) : home_(std::move(home)) {}
  // The error names the cause, and no policy or tenant.
  Result<> check(const GatewayConfig& config, const TrustStatus& trust);

 private:
  struct ChainVerdict {
    Result<> result{};
    Instant stale_after{};
  };
  Result<> check_chain();

  Home home_;
  std::mutex mutex_;
  std::string checked_version_;
  ChainVerdict verdict_;
  std::future<ChainVerdict> next_verdict_;
};

}  // namespace policyc::gateway
