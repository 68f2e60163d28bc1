// The broker's side of the conversation in broker_link.h.
#pragma once

#include "runtime/broker/link/broker_link.h"

namespace policyc::broker {

// Returns only if it cannot start. Otherwise it ends the process when the supervisor is done.
Result<> run_broker(const BrokerTask& task);

}  // namespace policyc::broker
