// One attempt to run a job: admit it, supervise it, accept it or not, and record a receipt.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/admission/admission.h"

namespace policyc::runner {

// Of `policyrun run`. A job that fails by itself passes on its own status instead.
inline constexpr int not_accepted_status = 123;
inline constexpr int stopped_status = 124;
inline constexpr int refused_status = 125;

struct RunOptions {
  Home home;
  admission::Submission submission;
  std::optional<std::string> out{};
  std::optional<std::string> receipt_file{};
  std::optional<std::string> stdout_file{};
  std::optional<std::string> stderr_file{};
  bool allow_degraded = false;
  std::optional<std::string> paths_file{};  // only for a self-approved job
  bool takes_steps = false;                 // from a socket on standard input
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
