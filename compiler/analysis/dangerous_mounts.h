// The mounts and devices that compile only with a reason.
#pragma once

#include "compiler/analysis/job_tree.h"

namespace policyc::compiler {

// Judges what a mount really exposes: a dangerous place beneath it counts, unless it is hidden.
Diagnostics check_dangerous_mounts(const Layout& layout, const JobTree& tree);

}  // namespace policyc::compiler
