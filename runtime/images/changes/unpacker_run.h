// Runs libexec/policyc/policyc-unpacker, so that policyrun itself holds no archive code.
#pragma once

#include <string>

#include "runtime/base/digest.h"

namespace policyc {

struct UnpackerAnswer {
  Digest digest;
  std::string name;  // as the source gives it, unchecked
};

// Makes `root` in `draft`.
Result<UnpackerAnswer> run_unpacker(int source, const std::string& draft,
                                    const std::string& reference, Size limit);

}  // namespace policyc
