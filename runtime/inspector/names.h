// Names that could mislead a person, a shell or another file system.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::inspector {

// Judges the names of a path's folders too.
Result<> check_output_path(std::string_view path);

// Finds the paths that another file system would merge: those in which a file or folder differs
// from its neighbour only by letter case or Unicode normalisation. Each maps to that neighbour.
// The paths must be valid UTF-8.
std::map<std::string, std::string> find_collisions(const std::vector<std::string_view>& paths);

// Of anything but a regular file or a folder: "symbolic link".
std::string_view name_of_file_kind(mode_t mode);

// The names in one archive. Unlike a folder, it can hold "../a", or the same name twice.
class MemberNames {
 public:
  Result<> add(std::string_view path, bool is_folder);
  [[nodiscard]] Result<> check_together() const;

 private:
  std::map<std::string, bool, std::less<>> is_folder_;
};

}  // namespace policyc::inspector
