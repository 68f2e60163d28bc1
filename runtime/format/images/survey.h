// Reads a whole image tree: what it holds, and the stamps by which a change shows without hashing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/format/images/stamps.h"

namespace policyc {

struct Survey {
  // For each entry, depth first and by name: its path, NUL, what it is, NUL.
  std::string contents;
  std::vector<Stamp> stamps;
  Size size;
};

// Refuses whatever an import never stores, such as a device or a set-id bit.
Result<Survey> survey_tree(int root);
// Names the first difference between two `contents`.
Result<> compare_contents(std::string_view recorded, std::string_view found);

}  // namespace policyc
