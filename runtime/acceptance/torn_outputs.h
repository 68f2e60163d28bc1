// Keeps back the files that a killed process may have left half written.
#pragma once

#include <ctime>

#include "runtime/format/inspection.h"
#include "runtime/sandbox/job_state.h"

namespace policyc::acceptance {

struct Interruption {
  sandbox::Survivors survivors;
  timespec first_end{};  // by the clock that stamps files
};

// Rejects each file in /out, which is open as `folder`, that a survivor had open for writing. One
// that changed after the first process ended is rejected too: a loop may open it for each line.
void reject_torn_files(InspectionReport& report, const Interruption& interruption, int folder);

}  // namespace policyc::acceptance
