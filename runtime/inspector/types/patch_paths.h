// The paths in a patch's headers must stay in the working tree, however a tool reads them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc::inspector {

// Passes a line that is not a header with paths.
Result<> check_header_paths(std::string_view line);

// Whether a rename between these names, as its header spells them, may end in fewer folders.
bool may_move_up(std::string_view from, std::string_view to);

// One form for every spelling of a rename's source, or nothing if git could read it in another way.
std::optional<std::string> source_key(std::string_view from);

}  // namespace policyc::inspector
