#include "compiler/model/policy.h"

#include <algorithm>

namespace policyc::compiler {

const Policy& policy_at(const Policy& policy, Timestamp time) {
  const auto next = std::ranges::upper_bound(policy.later, time, {}, &LaterPolicy::from);
  return next == policy.later.begin() ? policy : std::prev(next)->policy;
}

std::string last_day_before(Timestamp end) {
  const std::string moment = policyc::to_string(end - Duration(1));
  return moment.substr(0, moment.find('T'));
}

bool is_marked_as_ceiling(const Policy& policy) {
  const auto bounds_hosts = [](const NetworkBlock& block) {
    return block.host.value == "*" ||
           (block.protocol.value == Protocol::tcp && block.host.value.starts_with("*."));
  };
  return policy.uses_standard_ceiling || policy.unwritten.origin.is_written() ||
         std::ranges::any_of(policy.networks, bounds_hosts);
}

bool is_written_as_ceiling(const Policy& policy) {
  return policy.process.run.empty() || is_marked_as_ceiling(policy);
}

}  // namespace policyc::compiler
