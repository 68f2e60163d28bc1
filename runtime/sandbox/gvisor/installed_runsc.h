// The host's runsc. It is trusted, so only the administrator may be able to change it.
#pragma once

#include <string>
#include <vector>

#include "runtime/sandbox/gvisor/runsc_flags.h"

namespace policyc::sandbox {

inline constexpr const char* runsc_helper_folder = "gvisor-bin";

struct InstalledRunsc {
  std::string path;
  std::string helpers;  // the folder beside it, or empty
  RunscFlags flags;
};

// runsc is looked for only where the administrator installs programs, never on the PATH.
Result<std::string> find_runsc();
// Asking runsc about itself takes a fifth of a job's start, so the answer is kept in `cache_file`,
// if that is given, until the program changes.
Result<InstalledRunsc> examine_runsc(const std::string& cache_file);

}  // namespace policyc::sandbox
