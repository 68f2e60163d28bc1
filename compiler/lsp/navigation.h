// The answers to questions about one place in a document, in the protocol's forms.
#pragma once

#include <cstddef>

#include "compiler/lsp/declarations.h"

namespace policyc::compiler::lsp {

inline constexpr std::size_t completion_limit = 2000;

Result<Json> complete(Library& library, std::size_t offset);
Result<Json> hover(Library& library, std::size_t offset);
Result<Json> find_definition(Library& library, std::size_t offset);

}  // namespace policyc::compiler::lsp
