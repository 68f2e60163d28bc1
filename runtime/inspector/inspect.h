// Judges a folder of outputs against their contracts, and then the postconditions.
#pragma once

#include "runtime/inspector/link/inspection.h"

namespace policyc::inspector {

// Nothing may change the folder meanwhile. Whatever cannot be examined is a finding.
InspectionReport inspect_outputs(const InspectionTask& task, int folder);

}  // namespace policyc::inspector
