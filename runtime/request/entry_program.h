// Which program a command starts.
#pragma once

#include "runtime/format/request.h"
#include "runtime/request/job_view.h"

namespace policyc {

// Of a request whose command, code and inputs are set. A bare name is looked up in the policy's
// PATH, and a relative one from its `workdir`. The path found must match `run`. `image_root` is
// the stored tree of the image, or empty for the host's files.
Result<EntryProgram> find_entry_program(const Request& request, const Bundle& bundle,
                                        const StoredRoots& roots);

}  // namespace policyc
