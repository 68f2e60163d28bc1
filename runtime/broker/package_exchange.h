// A job's request to a host of a `packages` block.
#pragma once

#include "runtime/broker/exchange.h"

namespace policyc::broker {

// `network` allows the request.
ConnectionAction exchange_package(JobContext& job, net::Stream& client,
                                  const net::MessageParser& request, const Url& url,
                                  const NetworkRule& network, KeptUpstream& kept);

}  // namespace policyc::broker
