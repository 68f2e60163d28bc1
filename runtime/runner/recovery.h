// Finishes what a runtime that died left undone, and stops the jobs of live ones.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/home/home.h"
#include "runtime/home/host_settings.h"

namespace policyc::runner {

struct Recovery {
  std::vector<std::string> lines;  // what was done, or could not be
  bool is_complete = true;
};

// Revokes, kills, cleans up and writes the missing receipts. With nothing abandoned it reads no
// log, so every run begins with it. It may start commands, so it calls `scrub_secret_variables`.
Recovery reconcile_abandoned(const Home& home, const HostSettings& settings);
// Also reads the whole log, for jobs whose journal a power cut took.
Result<Recovery> reconcile_everything(const Home& home, const HostSettings& settings);

// Stops the job whose id starts with `job`, or else all, and returns when they have their receipts.
Result<Recovery> stop_jobs(const Home& home, const std::optional<std::string>& job,
                           bool preserve_scratch);

}  // namespace policyc::runner
