// Copying a file and hashing it in one pass.
#pragma once

#include "runtime/base/digest.h"

namespace policyc::staging {

// Copies up to `size` bytes, and returns the digest of the very bytes that were written. For a
// large file a second thread does the writing; it has ended on return.
Result<Digest> copy_and_hash(int source, Size size, int copy);

}  // namespace policyc::staging
