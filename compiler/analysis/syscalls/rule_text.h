// A condition in the policy language again, for a hint that can be pasted.
#pragma once

#include <optional>
#include <string>

#include "compiler/model/kernel_reading.h"

namespace policyc::compiler {

// "(type & 0xf) in [SOCK_STREAM, SOCK_DGRAM] and protocol != 0". It is empty for a condition that
// plainly always holds, and none for one that plainly never does.
std::optional<std::string> condition_text(const Condition& condition, NativeCall call);

}  // namespace policyc::compiler
