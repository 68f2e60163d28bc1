// Outputs of the type `layer`, and the `layer` blocks that mount them.
#pragma once

#include <string>

#include "compiler/check/checker.h"
#include "compiler/check/draft.h"

namespace policyc::compiler {

// False if the output is of another type.
bool add_layer_output(Checker& checker, Draft& draft, Policy& policy, const std::string& name);

// The policy's inputs must be there already. One that holds a layer leaves out its own files there.
void assemble_layers(Checker& checker, Draft& draft, Policy& policy);

}  // namespace policyc::compiler
