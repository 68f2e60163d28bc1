// The broker's sockets on the job's loopback.
#pragma once

#include "runtime/broker/job_context.h"

namespace policyc::broker {

// Each needs two descriptors. Further clients wait in the listener's queue.
inline constexpr std::size_t connection_limit = 450;

// Serves `socket` from a task of its own. `role` is "http", "dns_udp", "dns_tcp" or
// "closed_ports".
Result<> start_listener(JobContext& job, std::string_view role, Fd socket);

}  // namespace policyc::broker
