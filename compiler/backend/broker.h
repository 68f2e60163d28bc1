// Policy → the rules of the network broker.
#pragma once

#include <string>

#include "compiler/model/policy.h"

namespace policyc {

BrokerRules generate_broker_rules(const Policy& policy);
std::string describe_broker_rules(const BrokerRules& rules);

}  // namespace policyc
