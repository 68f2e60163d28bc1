// A ceiling never runs, so no runtime looks for the host's links in its `hide` rules and
// assertions.
#pragma once

#include "compiler/model/policy.h"

namespace policyc::compiler {

// Fails if one of them names a link on this machine, and the ceiling grants what that leads to.
Result<> check_links_on_this_host(const Policy& ceiling);

}  // namespace policyc::compiler
