// A bundle's broker rules, mounts and cgroup settings, for people.
#pragma once

#include <string>
#include <vector>

#include "runtime/format/bundle.h"

namespace policyc::compiler {

// A line that names each block, then its details, indented. Not yet safe to print.
std::vector<std::string> network_lines(const BrokerRules& rules);
std::vector<std::string> fetch_lines(const BrokerRules& rules);
std::vector<std::string> secret_lines(const BrokerRules& rules);
// All three, safe to print.
std::string describe_broker_rules(const BrokerRules& rules);

// One aligned line for each mount.
std::string describe_mounts(const MountTable& mounts);

// For both versions, since the host decides which one is used.
std::string describe_cgroup_settings(const Limits& limits);

}  // namespace policyc::compiler
