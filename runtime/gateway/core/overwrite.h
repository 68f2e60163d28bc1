// Rewriting a small file in a way that works on a full disk.
#pragma once

#include <string>

#include "runtime/base/result.h"

namespace policyc::gateway {

// Writes over the old content in one call, and so needs no new block while the text fits in the
// file's last one. A crash may leave spaces after the text. A reader may see a mixture.
Result<> overwrite_file(const std::string& path, std::string text);

}  // namespace policyc::gateway
