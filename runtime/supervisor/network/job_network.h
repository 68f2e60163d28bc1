// What a job with a `network` block finds in its sandbox, so that clients reach the broker.
#pragma once

#include <map>
#include <string>

#include "runtime/sandbox/boundary.h"

namespace policyc::supervisor {

// The proxy and CA variables, apart from those that the policy sets itself.
void add_network_variables(Bundle& bundle);
// The listeners and resolv.conf.
void add_network(sandbox::SandboxPlan& plan);
// As BrokerSignal::listener names it.
std::string_view role_of(const Listener& listener);

}  // namespace policyc::supervisor
