// The parts of a host's file system that hold no user's files. Paths are absolute and normal.
#pragma once

#include <string_view>

namespace policyc {

// Is it in a folder that holds only what the administrator installed, such as /usr?
bool is_in_system_tree(std::string_view path);
// Is it in /proc, /sys or /dev, where reading a file can block or have an effect?
bool is_in_kernel_tree(std::string_view path);

}  // namespace policyc
