// A job's use as its own /proc shows it: the substitute for cgroups on a degraded host.
#pragma once

#include <cstdint>

#include "runtime/base/units.h"

namespace policyc::sandbox {

struct ProcessSample {
  Duration cpu_time{};
  Size resident;
  std::uint64_t threads = 0;
};

ProcessSample sample_processes(int proc_folder);

}  // namespace policyc::sandbox
