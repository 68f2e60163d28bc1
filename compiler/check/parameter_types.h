// The types that a profile's parameters may have.
#pragma once

#include "compiler/check/checker.h"

namespace policyc::compiler {

std::vector<std::string> parameter_type_names();

// `type` is a name such as `size`, or a list of one such name.
bool check_parameter_type(Checker& checker, const Expression& type);
bool has_parameter_type(Checker& checker, const Scope& scope, const Value& value,
                        const Expression& type);

}  // namespace policyc::compiler
