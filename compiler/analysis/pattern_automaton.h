// The search that can answer any question about patterns, given time. Use pattern_search.h, which
// keeps its questions small.
#pragma once

#include "compiler/analysis/pattern_search.h"

namespace policyc::compiler {

// Places visited for one question. The number of states can be exponential in the number of stars.
inline constexpr std::size_t pattern_work_limit = 2'000'000;

// As `find_path`, for sets that are not empty. It takes its work from `budget`, and a result that
// is not certain has no path.
std::optional<FoundPath> search_automaton(std::vector<Patterns> inside, const Patterns& outside,
                                          std::size_t& budget);

}  // namespace policyc::compiler
