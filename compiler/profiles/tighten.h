// A profile may hold a refusal that one more flag steps round. A policy may not.
#pragma once

#include "compiler/profiles/resolve.h"

namespace policyc::compiler {

// Gives each such rule its masked form, with a warning. Fails if two errnos then clash.
Result<> tighten(ResolvedProfile& profile, Architecture architecture, Warnings& warnings);

}  // namespace policyc::compiler
