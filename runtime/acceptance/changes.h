// The patch of an output with `changes = "INPUT"`, which the runtime writes and the job cannot.
//
// The differ compares the input as it was approved with what the job left of it. Its patch takes
// the place of whatever the job put at the output's path, and is then judged like any other file.
#pragma once

#include <string>
#include <vector>

#include "runtime/acceptance/verifiers.h"
#include "runtime/differ/link/differ_link.h"
#include "runtime/inspector/link/inspection.h"

namespace policyc::acceptance {

// So that a broken installation can refuse a job that will need the differ.
Result<> check_differ_installed(const Bundle& bundle);

struct DifferResult {
  std::string patch{};
  DifferReport report{};
};

// Compares two open folders, in a sandbox made from the differ's own policy.
Result<DifferResult> run_differ(const DifferTask& task, int before, int after,
                                supervisor::Supervisor& supervisor);

// Whatever its processes still do, they cannot change its /out.
struct ChangedJob {
  const Bundle& bundle;
  sandbox::WrittenFiles& sandbox;
  const ApprovedInputs& inputs;
  const supervisor::Interruption& interruption;
  const Redactor& redactor;
};

struct WrittenPatch {
  std::string path;  // relative to /out
  std::vector<std::string>
      findings;  // with any, it does not hold all the changes, or may not leave
};

struct WrittenPatches {
  std::vector<WrittenPatch> patches{};
  std::vector<Leak> leaks{};  // with any, the rest is unfinished
};

// After a failure, /out may still hold a file of the job's at such a path.
Result<WrittenPatches> write_patches(const ChangedJob& job, supervisor::Supervisor& supervisor);

// Rejects each of these patches that has findings, or that the inspector did not pass.
InspectionReport with_patch_findings(InspectionReport report,
                                     const std::vector<WrittenPatch>& patches);

}  // namespace policyc::acceptance
