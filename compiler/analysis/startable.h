// Could a job start, and could its verifiers? The program must agree with the file system.
#pragma once

#include "compiler/analysis/job_tree.h"
#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

Diagnostics check_startable(const Policy& policy, const JobTree& tree);

// Its policy, with the read-only inputs that the runtime adds: the job's, its fetches, and
// /in/outputs.
Policy with_inputs_of(const Policy& job, const VerifierBlock& verifier);

// Can the command's first word name a program that a `run` rule allows?
Diagnostics check_command(const VerifierBlock& verifier);

}  // namespace policyc::compiler
