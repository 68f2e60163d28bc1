// Makes sure that the bytes which run are the bytes that were approved.
#pragma once

#include "runtime/admission/admission.h"
#include "runtime/sandbox/boundary.h"

namespace policyc::runner {

// Hashes code, inputs and stdin while copying them into the sandbox. An error names the file that
// differs, and tells nothing of what it holds instead. A private file is refused, whoever approved
// it.
Result<> stage_approved_files(const admission::AdmittedJob& job, sandbox::Sandbox& sandbox);
// The same for the inputs alone, from other `locations`.
Result<> stage_inputs(const Request& request, FileLocations locations, sandbox::Sandbox& sandbox);

}  // namespace policyc::runner
