// Makes sure that the bytes which run are the bytes that were approved.
//
// A request lists each file's digest, and only hints at where the file lies. So each file is read
// once, and the very bytes that are hashed are written into the sandbox. A change to the host's
// file after that cannot reach the job. Links, folders and times come from the request alone, so a
// file that was only touched since is staged with the time that was approved.
#pragma once

#include "runtime/admission/admission.h"
#include "runtime/sandbox/boundary.h"

namespace policyc::staging {

// Hashes code, inputs and stdin while copying them into the sandbox. An error names the file that
// differs, and tells nothing of what it holds instead. A private file is refused, whoever approved
// it.
Result<> stage_approved_files(const admission::AdmittedJob& job, sandbox::Sandbox& sandbox);
// The same for the inputs alone, from other `locations`.
Result<> stage_inputs(const Request& request, const FileLocations& locations,
                      sandbox::Sandbox& sandbox);
Result<> stage_frozen_code(const std::vector<FrozenFile>& code, sandbox::Sandbox& sandbox);

}  // namespace policyc::staging
