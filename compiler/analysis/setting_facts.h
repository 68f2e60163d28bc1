// Assertions about settings and secrets.
#pragma once

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/model/policy.h"

namespace policyc::compiler {

// What a ceiling does not write is no value of its own, so an assertion about it is only a demand
// on the policies within it.
enum class JudgedAs : std::uint8_t { job, ceiling };

Diagnostics check_setting_assertions(const Policy& policy, JudgedAs role = JudgedAs::job);
Diagnostics check_secret_assertions(const Policy& policy);

}  // namespace policyc::compiler
