// What a change to a ceiling lets in.
#pragma once

#include "compiler/model/policy.h"
#include "compiler/review/change.h"

namespace policyc::compiler {

// What `after` admits and `before` did not, beyond the widenings between them as policies.
Changes find_lifts(const Policy& before, const Policy& after);

}  // namespace policyc::compiler
