// Could a job start? The `process` block must agree with the file system.
#pragma once

#include "compiler/analysis/job_tree.h"

namespace policyc::compiler {

Diagnostics check_startable(const Policy& policy, const JobTree& tree);

}  // namespace policyc::compiler
