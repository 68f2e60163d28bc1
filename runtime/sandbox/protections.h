// The account of which controls a job runs under.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::sandbox {

// A control that this host cannot give.
struct Shortfall {
  std::string control;  // "memory"
  std::string cause;
  std::string remedy;
  std::string substitute;
};

struct Protections {
  bool allow_degraded = false;
  std::vector<std::string> enforced{};
  std::vector<std::string> degraded{};  // "memory: what stands in for it"
  std::vector<Shortfall> shortfalls{};  // the same, in full

  // The only way to go on without a control: it fails unless the operator allowed that.
  Result<> do_without(const Shortfall& shortfall);
};

}  // namespace policyc::sandbox
