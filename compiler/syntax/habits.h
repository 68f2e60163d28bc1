// Syntax errors that are habits from YAML, JSON, HCL and the shell, rewritten as this language.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "compiler/syntax/tokens.h"

namespace policyc::compiler {

struct Advice {
  std::string message;
  std::string hint;
};

// `found` is the token that the parser did not expect. `tokens` is the whole file's.
std::optional<Advice> explain_habit(const SourceText& file, std::span<const Token> tokens,
                                    const Token* found);

// The error for a stray sign that is part of a path, pattern or URL without quotes.
std::optional<Diagnostic> explain_unquoted(const SourceText& file, Span stray);

}  // namespace policyc::compiler
