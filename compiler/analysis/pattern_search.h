// Exact questions about sets of path patterns.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace policyc {

// A path is in the set if it matches any of them.
using Patterns = std::vector<std::string>;

struct FoundPath {
  std::string path;
  bool certain = true;  // if not, the search ran out of its budget, and `path` is a pattern
};

// A shortest path that is in every set of `inside` and not in `outside`, or nothing if it is proved
// that there is none. The patterns are all absolute or all relative; `inside` is not empty.
std::optional<FoundPath> find_path(std::vector<Patterns> inside, const Patterns& outside);

inline bool is_subset(const Patterns& part, const Patterns& whole) {
  return !find_path({part}, whole);
}

}  // namespace policyc
