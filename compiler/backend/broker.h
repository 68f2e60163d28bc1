// Policy → the rules of the network broker.
#pragma once

#include <string>
#include <vector>

#include "compiler/model/policy.h"

namespace policyc {

BrokerRules generate_broker_rules(const Policy& policy);

// For people: a line that names each block, then its details, indented. Not yet safe to print.
std::vector<std::string> network_lines(const BrokerRules& rules);
std::vector<std::string> fetch_lines(const BrokerRules& rules);
std::vector<std::string> secret_lines(const BrokerRules& rules);
// All three, safe to print.
std::string describe_broker_rules(const BrokerRules& rules);

}  // namespace policyc
