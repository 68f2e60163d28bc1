// What the unpacker gives up before it reads a byte of an image.
#pragma once

#include "runtime/base/result.h"

namespace policyc::unpacker {

// Afterwards it can write only beneath the current folder, and read only there and in `source`.
Result<> confine_unpacker(int source, bool is_folder);

}  // namespace policyc::unpacker
