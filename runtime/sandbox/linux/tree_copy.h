// Copies a staged input, which holds only folders, regular files and links.
#pragma once

#include <ctime>
#include <string>

#include <unordered_set>
#include "runtime/base/file.h"
#include "runtime/base/result.h"
#include "runtime/base/units.h"

namespace policyc::sandbox {

struct TreeSize {
  std::uint64_t entries = 0;
  Size rounding;  // what its files occupy beyond their content
};

Result<TreeSize> measure_tree(int folder);

// Keeps modification times, also that of `source` itself.
class TreeCopy {
 public:
  TreeCopy(int source, int target) : source_(source), target_(target) {}

  // One regular file, with the folders above it.
  Result<> add_file(const std::string& path);
  Result<> add_rest();

 private:
  int source_;
  int target_;
  std::unordered_set<std::string> added_;
  // Files come sorted, so most share a folder with the one before.
  std::string last_path_;
  Fd last_source_;
  Fd last_target_;
};

// Of `name` itself, even if it is a link. With no name, `folder` is the open file.
Result<> set_modified(int folder, const std::string& name, const timespec& time);

}  // namespace policyc::sandbox
