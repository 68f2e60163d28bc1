// Which names fit at a place. Completion lists them; hover and go to definition pick one.
#pragma once

#include <cstddef>

#include "compiler/lsp/declarations.h"

namespace policyc::compiler::lsp {

// For a name that starts at `offset` of the library's own file. One that hides another is first.
Symbols symbols_at(Library& library, std::size_t offset);

}  // namespace policyc::compiler::lsp
