// From a package of Debian's cloud kernel to the files of a microVM's guest.
#pragma once

#include "runtime/base/result.h"

namespace policyc::unpacker {

// Makes the folder `root`. One package always gives the same files and times.
Result<> unpack_kernel_package(int source);

}  // namespace policyc::unpacker
