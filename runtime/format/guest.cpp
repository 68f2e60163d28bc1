#include "runtime/format/guest.h"

#include <algorithm>

namespace policyc {

bool needs_guest(const Bundle& bundle) {
  return traits_of(bundle.boundary).needs_guest ||
         std::ranges::any_of(bundle.verifiers, [](auto& it) { return needs_guest(it.bundle); });
}

Failure no_guest() {
  return with_remedy(fail("`boundary = microvm` needs a guest, and none has been built"),
                     "run `policyrun guest build` on a package of Debian's cloud kernel");
}

}  // namespace policyc
