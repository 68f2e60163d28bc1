// Which of the host's files `learn` must leave to the policy's author.
#pragma once

#include <optional>
#include <string>

namespace policyc::compiler {

// Judges the name alone.
std::optional<std::string> why_private_place(const std::string& path);
// Also judges permissions, content, and all that a folder holds. `path` has no links in it.
std::optional<std::string> why_private(const std::string& path);

// Is it a binary or a library, or a folder with a program or a library in it?
bool holds_machine_code(const std::string& path);

}  // namespace policyc::compiler
