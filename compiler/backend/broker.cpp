#include "compiler/backend/broker.h"

namespace policyc {

// No policy can grant network access, so there is only one set of rules: the empty one.
BrokerRules generate_broker_rules(const Policy& /*policy*/) { return {}; }

std::string describe_broker_rules(const BrokerRules& /*rules*/) {
  return "no network, apart from a private loopback\nno secrets\n";
}

}  // namespace policyc
