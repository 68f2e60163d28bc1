// Connections to a granted name on a port that no block grants, such as ssh's or a database's.
//
// The kernel refuses them at once, and the broker only records that. To listen on such ports would
// take them from the job's own servers.
#pragma once

#include "runtime/broker/reporter.h"

namespace policyc::broker {

// `socket` is a raw one for TCP, in the job's network.
Result<> watch_closed_ports(Reporter& reporter, Fd socket);

}  // namespace policyc::broker
