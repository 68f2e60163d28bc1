// Names that could mislead a person, a shell or another file system.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/result.h"

namespace policyc {

// Judges the names of a path's folders too.
Result<> check_output_path(std::string_view path);

// Finds the paths that another file system would merge: those in which a file or folder differs
// from its neighbour only by letter case or Unicode normalisation. Each maps to that neighbour.
// The paths must be valid UTF-8.
std::map<std::string, std::string> find_collisions(const std::vector<std::string_view>& paths);

}  // namespace policyc
