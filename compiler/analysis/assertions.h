// Assertions about paths.
#pragma once

#include "compiler/analysis/job_tree.h"

namespace policyc::compiler {

Diagnostics check_path_assertions(const Policy& policy, const Layout& layout, const JobTree& tree);

}  // namespace policyc::compiler
