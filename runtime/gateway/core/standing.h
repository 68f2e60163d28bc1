// Which policies the host would admit now, and whether it still trusts the gateway's key. Trust may
// change at any time. Any thread may ask.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "runtime/gateway/core/offer.h"

namespace policyc::gateway {

struct Standing {
  Result<> gateway{};
  std::map<std::string, Error> unusable{};  // by the policy's name
};

class StandingWatch {
 public:
  explicit StandingWatch(const Offers& offers) : offers_(offers) {}
  // Signatures are checked again only when trust.json or host.json has changed.
  Standing now();

 private:
  const Offers& offers_;
  std::mutex mutex_;
  std::string judged_by_;
  Standing standing_;
};

}  // namespace policyc::gateway
