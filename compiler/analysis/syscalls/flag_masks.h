// What a refusal must say so that no added flag steps round it.
#pragma once

#include "compiler/model/kernel_reading.h"

namespace policyc::compiler {

// `written`, with each refused value of a flags argument matched whatever flags are added to it.
// It equals `written` if there is no such value.
Condition masked_form(const Condition& written, NativeCall call, Sense sense);

// The arguments have no bit for which the kernel would refuse the call anyway.
Condition has_only_valid_flags(NativeCall call);

}  // namespace policyc::compiler
