// What the gateway tells its operator, on standard error, and then carries on. Any thread may warn.
#pragma once

#include <string>

#include "runtime/base/result.h"

namespace policyc::gateway {

void warn(std::string message);
void warn_if_failed(const Result<>& result);

// While one lives, warnings are saved up. It prints them when it goes.
class DeferredWarnings {
 public:
  DeferredWarnings();
  DeferredWarnings(const DeferredWarnings&) = delete;
  DeferredWarnings& operator=(const DeferredWarnings&) = delete;
  ~DeferredWarnings();
};

}  // namespace policyc::gateway
