// Limits → cgroup settings, for both versions, since the host decides which one is used.
#pragma once

#include <string>

#include "runtime/format/contracts.h"

namespace policyc {

std::string describe_cgroup_settings(const Limits& limits);

}  // namespace policyc
