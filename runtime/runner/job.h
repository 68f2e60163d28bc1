// One attempt to run a job: admit, run, inspect, accept, destroy, and leave a receipt.
#pragma once

#include <optional>
#include <string>

#include "runtime/admission/admission.h"

namespace policyc::runner {

struct RunOptions {
  std::string home;
  admission::Submission submission;
  std::optional<std::string> out{};
  std::optional<std::string> receipt_file{};
  std::optional<std::string> stdout_file{};
  std::optional<std::string> stderr_file{};
  bool allow_degraded = false;
  std::optional<std::string> paths_file{};  // only for a self-approved job
};

struct RunOutcome {
  Receipt receipt;
  std::vector<std::string> failures{};  // the runtime's own, after the receipt was signed
  std::vector<std::string> warnings{};  // they do not change the exit status
  int exit_status = 0;
};

// Takes over the process's signals.
RunOutcome run_job(const RunOptions& options);

}  // namespace policyc::runner
