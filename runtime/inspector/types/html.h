// A browser that is not told a file's type guesses it from the first bytes, so a file that passed
// as another type may still be opened as a page.
#pragma once

#include "runtime/inspector/types/types.h"

namespace policyc::inspector {

// What the file would then run or load. An element that browsers do not know is no finding here.
Findings check_guessed_page(std::string_view name, std::string_view bytes);

}  // namespace policyc::inspector
