// Paths as text. Nothing here looks at the file system.
#pragma once

#include <string>
#include <string_view>

namespace policyc {

// Drops repeated and trailing slashes and ".", and applies "..".
std::string normalise_path(std::string_view path);
// Starts with "/", and `normalise_path` would leave it alone.
bool is_normal_absolute(std::string_view path);
// Not empty, and with no empty, "." or ".." segment.
bool is_normal_relative(std::string_view path);
// Is `path` the same as `folder`, or beneath it? Both must be normal.
bool is_within(std::string_view path, std::string_view folder);
// The name that `path`, which is within `from`, has once `from` is moved to `onto`.
std::string rebased_path(std::string_view path, std::string_view from, std::string_view onto);

// An absolute `name` replaces `folder`.
std::string join_path(std::string_view folder, std::string_view name);
std::string parent_path(std::string_view path);  // "." for a bare name
std::string base_name(std::string_view path);

}  // namespace policyc
