// The AppArmor profile that lets policyrun make user namespaces.
#pragma once

#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc::sandbox {

// The text of policyrun.apparmor. The build generates its definition.
std::string_view shipped_apparmor_profile();
// The same, attached to the program at this real path.
Result<std::string> apparmor_profile_for(const std::string& program);

}  // namespace policyc::sandbox
