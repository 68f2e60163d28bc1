// Text to the tokens that the parser reads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <vector>

#include "compiler/syntax/text.h"

namespace policyc::compiler {

struct Token {
  std::size_t type = 0;  // as numbered by the generated parser
  Span span{};
};

inline bool is_any(const Token& token, std::initializer_list<std::size_t> types) {
  return std::ranges::find(types, token.type) != types.end();
}

// None if a limit is passed or braces do not pair, so the parser's recursion is always bounded.
std::optional<std::vector<Token>> read_tokens(const SourceText& file);

}  // namespace policyc::compiler
