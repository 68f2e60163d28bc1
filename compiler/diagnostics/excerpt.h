// A source line as a terminal should show it, with the underline that goes beneath.
#pragma once

#include <string>

#include "compiler/diagnostics/sources.h"

namespace policyc::compiler {

struct Excerpt {
  std::string line;
  std::string underline;  // spaces, then "^~~~"
};

// Of the span's first line. Tabs become spaces, controls are escaped, and a long line is cut down
// to the span and its surroundings.
Excerpt excerpt_of(Span span, const Sources& sources);

}  // namespace policyc::compiler
