// What a job has used so far.
#pragma once

#include <cstdint>

#include "runtime/support/units.h"

namespace policyc {

struct ResourceUsage {
  Duration cpu_time;
  Size peak_memory;
  bool out_of_memory = false;
  std::uint64_t peak_processes = 0;
  bool out_of_processes = false;
};

}  // namespace policyc
