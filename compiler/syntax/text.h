// The rules for characters and strings, which need no grammar.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/diagnostics/diagnostic.h"

namespace policyc::compiler {

// One file's text, and where its errors go.
struct SourceText {
  std::string_view text;
  SourceId source;
  Diagnostics* diagnostics;

  [[nodiscard]] Span span(std::size_t begin, std::size_t end) const;
  [[nodiscard]] std::string_view at(Span place) const;
  // Drops what comes after the limit on errors.
  void report(Diagnostic diagnostic) const;
};

// Reports invisible characters. False if the text cannot be read at all.
bool check_characters(const SourceText& file);
// Reported by `check_characters`.
bool is_forbidden_character(char32_t value);
bool is_look_alike_space(char32_t value);
// The error for characters that start no token.
Diagnostic describe_stray(std::string_view text, Span span);

// The value of the quoted string at `span`.
std::optional<std::string> decode_string(const SourceText& file, Span span);

}  // namespace policyc::compiler
