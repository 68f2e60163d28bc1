// Text to the tokens that the parser reads.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "compiler/syntax/text.h"

namespace policyc {

struct Token {
  std::size_t type = 0;  // as numbered by the generated parser
  Span span{};
};

// None if a limit is passed or braces do not pair, so the parser's recursion is always bounded.
std::optional<std::vector<Token>> read_tokens(const SourceText& file);

}  // namespace policyc
