// Copies a staged input, which holds only folders, regular files and links.
#pragma once

#include "runtime/support/result.h"
#include "runtime/support/units.h"

namespace policyc {

struct TreeSize {
  std::uint64_t entries = 0;
  Size rounding;  // what its files occupy beyond their content
};

Result<TreeSize> measure_tree(int folder);
Result<> copy_tree(int source, int target);

}  // namespace policyc
