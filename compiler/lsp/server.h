// The language server.
#pragma once

#include "compiler/driver/read_root.h"

namespace policyc::compiler::lsp {

// Runs until `exit` or the end of the input, and says whether `shutdown` came first. It fails only
// if the framing is lost or a descriptor breaks: any other bad message gets an error in reply.
Result<bool> serve(int input, int output, const RootChoice& root);

}  // namespace policyc::compiler::lsp
