// The test that `learn` gives a policy which has none.
#pragma once

#include "compiler/driver/read_root.h"
#include "compiler/learn/learn.h"

namespace policyc::compiler {

// `saved` with a test at its end. The test repeats the sample job if that passed, and if a test may
// name its files. It also asks about the command, and about each path that was withheld.
std::string with_first_test(std::string saved, const std::string& path, const RootChoice& root,
                            const Policy& policy, const Proposal& job, const Lesson& lesson);

}  // namespace policyc::compiler
