// The list of boundaries. The build finds them: each folder NAME beside this one that has a
// boundary.cpp defines `const Boundary& NAME_boundary()`.
#pragma once

#include "runtime/sandbox/boundary.h"

namespace policyc::sandbox {

const Boundary& boundary_of(BoundaryKind kind);

}  // namespace policyc::sandbox
