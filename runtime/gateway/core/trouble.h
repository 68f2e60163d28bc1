// What the gateway tells its operator, on standard error, and then carries on.
#pragma once

#include "runtime/base/result.h"

namespace policyc::gateway {

// Any thread may call it.
void print_trouble(const Result<>& result);

// While one lives, troubles are saved up. It prints them when it goes.
class DeferredTroubles {
 public:
  DeferredTroubles();
  DeferredTroubles(const DeferredTroubles&) = delete;
  DeferredTroubles& operator=(const DeferredTroubles&) = delete;
  ~DeferredTroubles();
};

}  // namespace policyc::gateway
