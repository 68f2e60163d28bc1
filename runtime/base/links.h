// Where a path leads through symbolic links. What it names need not exist.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc {

inline constexpr int kernel_link_limit = 40;

// The target of the link at a path, or nothing if there is no link. No folder on the way is one.
using LinkReader = std::function<std::optional<std::string>(const std::string& path)>;

// Like a LinkReader, but it may refuse the place. `is_last` says that no name follows it.
using PathStep =
    std::function<Result<std::optional<std::string>>(const std::string& place, bool is_last)>;

std::optional<std::string> link_target(int folder, const std::string& path);

// Follows an absolute path one name at a time, as the kernel does, and takes a `step` to each place
// on the way. Fails with the first error of a step, or with system_code ELOOP in a loop of links.
Result<std::string> follow_path(std::string_view path, const PathStep& step);
// The same, where no step can fail.
Result<std::string> follow_links(std::string_view path, const LinkReader& target_at);
// The same among real files, with the folder `root` standing for "/".
Result<std::string> follow_links(std::string_view path, int root);

}  // namespace policyc
