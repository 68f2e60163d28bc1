// The steps that look at a tree of files or rearrange it. link/stepper_link.h says what they print.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/base/result.h"

namespace policyc::stepper {

// With a depth, `path` must lead to a folder, and is not listed itself. No link beneath it is
// followed.
Result<> print_status(const std::string& path, std::uint64_t depth);
// With its parents. EEXIST means that it is a folder already.
Result<> make_new_folder(const std::string& path);
Result<> move_entry(const std::string& from, const std::string& to);
// Returns only on failure, or when the folder is gone. `depth` is how far beneath it folders are
// watched too.
Result<> print_changes(const std::string& path, std::uint64_t depth);

}  // namespace policyc::stepper
