// One command's words and help, from its table. Option libraries bring iostreams and locales, which
// add 600 kB to a static program and are set up at each start.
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
