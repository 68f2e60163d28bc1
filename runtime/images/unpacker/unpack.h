// From an image's source to the folder `root` in the current one.
#pragma once

#include <string>

#include "runtime/base/digest.h"

namespace policyc::unpacker {

struct Unpacked {
  Digest digest;
  std::string name;
};

// Leaves other files beside `root`.
Result<Unpacked> unpack_image(int source, bool is_folder, const std::string& reference, Size limit);

}  // namespace policyc::unpacker
