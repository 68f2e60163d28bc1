// Exact questions about sets of path patterns.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/analysis/pattern_set.h"

namespace policyc::compiler {

struct FoundPath {
  std::string path;
  bool certain = true;  // if not, the search ran out of its budget, and `path` is a pattern
};

// A shortest path that is in every set of `inside` and not in `outside`, or nothing if it is proved
// that there is none. The patterns are all absolute or all relative; `inside` is not empty.
std::optional<FoundPath> find_path(std::vector<Patterns> inside, const Patterns& outside);

// The same for many questions about one large `outside`, which is then indexed only once. With
// `counts`, only the patterns whose positions it accepts are a part of `outside`.
std::optional<FoundPath> find_path_outside(std::vector<Patterns> inside, const PatternSet& outside,
                                           const std::function<bool(std::size_t)>& counts = {});

inline bool is_subset(const Patterns& part, const Patterns& whole) {
  return !find_path({part}, whole);
}

}  // namespace policyc::compiler
