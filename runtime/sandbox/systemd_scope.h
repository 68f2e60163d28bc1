#pragma once

#include <string_view>

#include "runtime/base/result.h"

namespace policyc::sandbox {

// Has the user's systemd manager (for root, the system's) move this process into a new scope whose
// cgroup is delegated to it. systemd removes the scope when its last process ends.
Result<> enter_systemd_scope();

// Does that manager say that the unit has `Delegate=yes`?
bool is_delegated_unit(std::string_view unit);

}  // namespace policyc::sandbox
