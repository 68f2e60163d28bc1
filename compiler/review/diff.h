// What a change to a policy grants and removes.
#pragma once

#include <set>

#include "compiler/model/policy.h"
#include "compiler/review/change.h"

namespace policyc::compiler {

struct PolicyDiff {
  Changes widenings;
  Changes narrowings;
  Changes neutral;

  [[nodiscard]] bool is_empty() const {
    return widenings.empty() && narrowings.empty() && neutral.empty();
  }
};

// Both policies must be free of errors.
PolicyDiff diff_policies(const Policy& before, const Policy& after);
Changes find_widenings(const Policy& before, const Policy& after);
// The ceiling is each change's `before`. Its assertions are not judged here.
Changes find_excess(const Policy& policy, const Policy& ceiling);

// The moments at which a grant of either policy ends.
std::set<Timestamp> ending_times(const Policy& one, const Policy& other);

}  // namespace policyc::compiler
