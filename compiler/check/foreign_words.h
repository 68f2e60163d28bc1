// What this language calls the settings of Docker, Compose and Kubernetes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/check/settings.h"

namespace policyc::compiler {

// The hint for `word`, which is no keyword in `place`; no place is the top of a file.
std::optional<std::string> hint_for_foreign_word(std::string_view word, std::optional<Block> place);

}  // namespace policyc::compiler
