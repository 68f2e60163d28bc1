// An attempt that makes its sandboxes first, and then waits to be told its request.
#pragma once

#include <optional>
#include <string>

#include "runtime/runner/job.h"

namespace policyc::runner {

struct PrepareOptions {
  Home home;
  std::string bundle_path;
  bool is_session = false;
  std::string likely_program{};  // a path in the job, which is hashed ahead
};

// It speaks as link/runner_link.h says, and takes over the process's signals. Gives nothing if no
// order came.
Result<std::optional<RunOutcome>> run_prepared(const PrepareOptions& options);

}  // namespace policyc::runner
