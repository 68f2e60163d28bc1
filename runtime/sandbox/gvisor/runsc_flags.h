// How to start a runsc, by what its version says that it knows. Releases differ in their flags and
// defaults, and distributions number them in their own ways, so the list of flags decides.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::sandbox {

struct RunscFlags {
  std::string version;
  std::string platform;
  std::vector<std::string> arguments{};  // those before `run`
  bool needs_helpers = false;            // in gvisor-bin
};

// From what `runsc --version` and `runsc flags` print.
Result<RunscFlags> choose_runsc_flags(std::string_view description);

}  // namespace policyc::sandbox
