// The language server.
#pragma once

#include <string>
#include <vector>

#include "compiler/driver/read_root.h"

namespace policyc::compiler::lsp {

// Runs until `exit` or the end of the input, and says whether `shutdown` came first. It fails only
// if the framing is lost or a descriptor breaks: any other bad message gets an error in reply. The
// ceilings are named as for `--within`, and are read again whenever a file is saved.
Result<bool> serve(int input, int output, const RootChoice& root,
                   const std::vector<std::string>& ceilings);

}  // namespace policyc::compiler::lsp
