// Which of a policy's own rules no test needs. Each is taken out in turn, and the tests run again.
#pragma once

#include <functional>

#include "compiler/testing/results.h"
#include "compiler/testing/tested_policy.h"

namespace policyc::compiler {

// Each says whether the policy's tests of that kind pass under another version of it.
struct CoverageTests {
  std::function<bool(TestedPolicy&)> pass_questions;
  std::function<bool(TestedPolicy&)> pass_jobs;  // empty if there are none
};

std::vector<UncoveredRule> find_uncovered(const TestedPolicy& tested, const CoverageTests& tests,
                                          const std::vector<Ceiling>& ceilings);

}  // namespace policyc::compiler
