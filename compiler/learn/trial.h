// One run of the sample job, self-approved, through policyrun.
#pragma once

#include "compiler/learn/paths.h"
#include "compiler/sample/sample_job.h"

namespace policyc::compiler {

struct Trial {
  Receipt receipt;
  std::string standard_output;
  std::string standard_error;
  std::vector<TriedPath> paths;    // only if it was observed
  std::vector<std::string> notes;  // about files that were left out
};

// An observed job also gets room in /out, and a broker that refuses every host, if it has none.
enum class Watching : std::uint8_t { plain, observed };

// Fails if the job was refused or stopped from outside.
Result<Trial> run_trial(const CompiledPolicy& compiled, const SampleJob& job, Watching watching);

}  // namespace policyc::compiler
