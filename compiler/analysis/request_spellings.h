// The ways in which servers read a path, as patterns that `find_path` can search. In them each byte
// that is NUL or not ASCII has a letter of its own, since `find_path` takes UTF-8 without NUL.
#pragma once

#include <optional>
#include <string>

#include "compiler/analysis/pattern_search.h"

namespace policyc::compiler {

// What a `deny`, a schema or an assertion holds against each reading: the pattern, decoded or not.
Patterns spellings_of(const std::string& pattern);
// Holds every reading of every path that an `allow` of `pattern` matches, and perhaps more.
Patterns readings_of(const std::string& pattern);
// A path that an `allow` of `pattern` matches and that has this reading, if a plain one does.
std::optional<std::string> spelling_within(const std::string& pattern, const std::string& reading);
// A reading as `path_readings` writes it.
std::string bytes_of_reading(std::string_view reading);

}  // namespace policyc::compiler
