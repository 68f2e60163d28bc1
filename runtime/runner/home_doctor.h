// What in a home would make the host refuse jobs: its log, its disk and its keys.
#pragma once

#include "runtime/runner/doctor.h"

namespace policyc::runner {

std::vector<Diagnosis> examine_home(const std::string& home, const HostSettings& settings);

}  // namespace policyc::runner
