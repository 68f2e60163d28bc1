// Reads a whole image tree: what it holds, and the stamps by which a change shows without hashing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/images/stamps.h"

namespace policyc {

struct FileTime {
  std::string path;  // absolute within the image
  timespec modified;
};

struct Survey {
  // For each entry, depth first and by name: its path, NUL, what it is, NUL.
  std::string contents;
  std::vector<Stamp> stamps;
  std::vector<FileTime> times;  // of regular files
  Size size;
};

// Refuses whatever an import never stores, such as a device or a set-id bit.
Result<Survey> survey_tree(int root);
// Names the first difference between two `contents`.
Result<> compare_contents(std::string_view recorded, std::string_view found);

// The file `times`: a line for each regular file, with its modification time in seconds.
std::string times_text(const Survey& survey);
// Gives each file its `recorded` time again, and counts those that had another.
Result<std::size_t> restore_times(int root, const Survey& survey, std::string_view recorded);

}  // namespace policyc
