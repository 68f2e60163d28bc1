// The lines of `expect`, typed and compiled to Terms.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

// `outputs` are the draft's, merged and sorted. One whose settings are wrong has no `types`.
std::vector<Expectation> check_expectations(Checker& checker, const Draft& draft,
                                            const std::vector<OutputBlock>& outputs);
// For profiles that no policy uses: their outputs may be declared by a later user.
void check_expectations_alone(Checker& checker, Draft& draft);

}  // namespace policyc::compiler
