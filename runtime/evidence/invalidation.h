// Withdraws a job's outputs, and finds the later jobs that used them.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/receipt.h"

namespace policyc {

struct Dependent {
  std::string job_id;
  std::string policy;
  std::string file;  // the exported file that it took in
  std::string source_job_id;
};

struct Invalidation {
  std::string job_id;
  std::string place;  // invalidated/JOB in the home
  std::vector<std::string> withdrawn{};
  std::vector<std::string> left{};      // why, for each file that is no longer as it was exported
  std::vector<Dependent> dependents{};  // direct or not, in the order of the log
};

// Moves each exported file that is still where it was put, unchanged, to `place`. Repeating it is
// harmless.
Result<Invalidation> invalidate_job(const std::string& home, std::string_view job);
bool is_invalidated(const std::string& home, const Receipt& receipt);

}  // namespace policyc
