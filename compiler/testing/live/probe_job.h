// Runs policyc-probe in a policy's sandbox.
#pragma once

#include "compiler/sample/sample_job.h"
#include "runtime/probe/link/probe_link.h"

namespace policyc::compiler {

struct Sightings {
  std::vector<PathSighting> paths;
  std::vector<std::optional<std::uint64_t>> errors;  // of each call; none if it killed the job
};

// `host` gives the home and the image. The sandbox has the policy's mounts and filter, with empty
// inputs and fetches, and with no secret.
Result<Sightings> probe_sandbox(const Policy& policy, const SampleJob& host,
                                std::vector<std::string> paths,
                                const std::vector<SyscallData>& calls);

}  // namespace policyc::compiler
