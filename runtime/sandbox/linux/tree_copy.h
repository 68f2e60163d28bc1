// Copies a staged input, which holds only folders, regular files and links.
#pragma once

#include "runtime/base/result.h"
#include "runtime/base/units.h"

namespace policyc::sandbox {

struct TreeSize {
  std::uint64_t entries = 0;
  Size rounding;  // what its files occupy beyond their content
};

Result<TreeSize> measure_tree(int folder);
Result<> copy_tree(int source, int target);

}  // namespace policyc::sandbox
