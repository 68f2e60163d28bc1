// Tokens back to text. Both functions take the tokens of a text that has no syntax error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/syntax/tokens.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// Fails if the result would be larger than a policy may be.
Result<std::string> lay_out_tokens(std::string_view text, const std::vector<Token>& tokens);

// In order, without the spaces at their ends.
std::vector<std::string_view> comments_of(std::string_view text, const std::vector<Token>& tokens);

}  // namespace policyc::compiler
