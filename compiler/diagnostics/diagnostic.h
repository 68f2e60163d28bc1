// A user's errors as data, and the reason and the fix behind each code. render.h prints them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/diagnostics/span.h"

namespace policyc::compiler {

enum class Severity : std::uint8_t { error, warning };

enum class Code : std::uint8_t {
#define DIAGNOSTIC(identifier, name, severity, explanation) identifier,
#include "compiler/diagnostics/codes.def"
#undef DIAGNOSTIC
};

// Another place that bears on a diagnostic.
struct Note {
  Span span;
  std::string message;
};

struct Diagnostic {
  Code code;
  Span span;
  std::string message;  // what was seen
  std::string hint{};   // what to do, in the user's terms
  std::vector<Note> notes{};
};

using Diagnostics = std::vector<Diagnostic>;

std::string_view name_of(Code code);
Severity severity_of(Code code);
bool has_errors(const Diagnostics& diagnostics);

std::vector<Code> all_codes();
std::string_view explanation_of(Code code);

}  // namespace policyc::compiler
