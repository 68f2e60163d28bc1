// Collects findings so that a hostile file cannot make them many, long or unprintable.
#pragma once

#include "runtime/inspector/types/types.h"

namespace policyc::inspector {

void add_finding(Findings& findings, std::string_view finding);
bool is_full(const Findings& findings);

// A short piece of a file, in quotes.
std::string excerpt(std::string_view text);

}  // namespace policyc::inspector
