#include "runtime/sandbox/boundaries/boundaries.h"

namespace policyc::sandbox {

#define POLICYC_BOUNDARY(name) const Boundary& name##_boundary();
#include "boundaries.inc"
#undef POLICYC_BOUNDARY

const Boundary& boundary_of(BoundaryKind kind) {
#define POLICYC_BOUNDARY(name) \
  if (to_string(kind) == #name) return name##_boundary();
#include "boundaries.inc"
#undef POLICYC_BOUNDARY
  broken_invariant("a boundary has no folder in runtime/sandbox");
}

}  // namespace policyc::sandbox
