// Which program a command starts.
#pragma once

#include "runtime/format/request.h"

namespace policyc {

// Of a request whose command, code and inputs are set. A bare name is looked up in the policy's
// PATH, and a relative one from its `workdir`. The path found must match `run`.
Result<EntryProgram> find_entry_program(const Request& request, const Bundle& bundle);

}  // namespace policyc
