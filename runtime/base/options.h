// One command's words and help, from its table. Only options.cpp sees CLI11, which is slow to
// compile.
#pragma once

#include <span>
#include <string>

#include "runtime/base/command_line.h"
#include "runtime/base/result.h"

namespace policyc {

// Takes `--name VALUE`, `--name=VALUE`, `-n VALUE` and `-nVALUE`, anywhere before a `--`. With
// "--help" or "--version" in the result, nothing else was checked.
Result<Arguments> parse_options(const Command& command, std::span<const std::string> words);

std::string help_text(const Command& command, std::string_view name);

}  // namespace policyc
