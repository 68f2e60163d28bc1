// Git's loose objects. `git stash -u` or an undone `git add` leaves there a copy of a file that git
// does not track.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace policyc {

// In hex, if `path` is named as a loose object is.
std::optional<std::string> loose_object_id(std::string_view path);

// What a file with this content is called in a repository that uses SHA-1, and SHA-256.
std::array<std::string, 2> blob_ids(std::string_view content);

// The file that a loose object holds, unless it holds none or one that is too large to examine.
std::optional<std::string> file_in_loose_object(std::string_view object);

}  // namespace policyc
