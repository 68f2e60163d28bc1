// Diagnostics for people, with the source line as a terminal should show it.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/diagnostics/diagnostic.h"
#include "compiler/diagnostics/sources.h"

namespace policyc::compiler {

struct Excerpt {
  std::string line;
  std::string underline;  // spaces, then "^~~~"
};

// Of the span's first line. Tabs become spaces, controls are escaped, and a long line is cut down
// to the span and its surroundings.
Excerpt excerpt_of(Span span, const Sources& sources);

enum class Colour : std::uint8_t { off, on };

//   report.policy:14:14: error[unit-ambiguous]: `256M` could mean two different sizes
//       memory = 256M
//                ^~~~
//     help: write `256MiB` (268,435,456 bytes) or `256MB` (256,000,000 bytes)
//
// Messages may quote a user's text as it is: whatever a terminal would act on is escaped here.
std::string render_text(const Diagnostics& diagnostics, const Sources& sources,
                        Colour colour = Colour::off);

// A message may quote a name or string of any length.
inline constexpr std::size_t longest_message = 1000;

// By place, without repeats.
std::vector<const Diagnostic*> in_reading_order(const Diagnostics& diagnostics);
std::string_view severity_name(Code code);

}  // namespace policyc::compiler
