// The cheapest way to find which range a word lies in.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/backend/seccomp/graph.h"

namespace policyc::compiler {

// The values from `first` up to the next segment's `first`.
struct Segment {
  std::uint32_t first = 0;
  NodeId target = 0;
  std::uint64_t weight = 1;  // how often the word is expected to lie here
};

// `segments` ascend from zero. The tree minimises the weighted number of comparisons executed,
// plus `instruction_cost` for each that it holds.
NodeId build_search_tree(Graph& graph, DataWord word, const std::vector<Segment>& segments,
                         std::uint64_t instruction_cost);

}  // namespace policyc::compiler
