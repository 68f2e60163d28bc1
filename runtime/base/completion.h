// Shell completion. A shell's script only asks the program, so it follows the command tables.
#pragma once

#include <span>

#include "runtime/base/command_line.h"

namespace policyc {

// The first word by which a script asks: `policyc __complete WORD… PARTIAL`.
inline constexpr std::string_view completion_request = "__complete";

// What the last of `words` may become. With none, the shell offers files.
std::vector<std::string> completions(const Command& program, std::span<const std::string> words);
// `completion SHELL`, for the program of that name.
Command completion_command(std::string_view program);

}  // namespace policyc
