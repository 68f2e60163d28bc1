// Which files git tracks. The index is read directly, because git would obey the configuration of a
// repository that nobody has vouched for, and that can name programs to run.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "runtime/base/units.h"

namespace policyc {

inline constexpr Size git_index_limit = mebibytes(256);  // also for its names, once expanded

using TrackedNames = std::set<std::string, std::less<>>;
using GitFileReader = std::function<std::string(const std::string& name)>;

// Of an index of version 2 to 4, with SHA-1 or SHA-256, also a split one. `read` gives a file of
// the git folder. Empty if the index is missing or damaged.
TrackedNames names_in_git_index(const GitFileReader& read);

class TrackedFiles {
 public:
  // By the nearest repository around `path`, whose folder has its links resolved.
  bool contains(const std::string& path);

 private:
  std::map<std::string, std::optional<TrackedNames>> by_folder_;  // none without a `.git`
};

}  // namespace policyc
