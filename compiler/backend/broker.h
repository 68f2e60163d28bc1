// Policy → the rules of the network broker.
#pragma once

#include "compiler/model/policy.h"

namespace policyc::compiler {

BrokerRules generate_broker_rules(const Policy& policy);

}  // namespace policyc::compiler
