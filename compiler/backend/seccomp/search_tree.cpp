// A run of segments is decided in one of two ways. A *split* compares with `>=` and decides each
// side. A *chain* applies when all but a few lone values share a target, and tests those with `==`:
//
//   0..9 allow, 10 deny, 11..19 allow     split twice:  >= 10, >= 11
//                                         or chain:     == 10
//
// Dynamic programming finds the cheapest choice for every run, shortest runs first. That takes
// cubic time, so a long list is first halved by weight until the pieces are short enough.
#include "compiler/backend/seccomp/search_tree.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <span>

namespace policyc::compiler {
namespace {

constexpr std::size_t longest_chained_run = 33;
constexpr std::size_t longest_optimal_run = 192;
// Lists this long are cut finer, which keeps the time linear and small.
constexpr std::size_t very_long_list = 1024;

struct Piece : Segment {
  bool is_lone = false;
};
using Run = std::span<const Piece>;

// Joins neighbours that share a target, and drops what the masked word cannot reach.
std::vector<Piece> merge_segments(const std::vector<Segment>& segments, std::uint32_t largest) {
  std::vector<Piece> pieces;
  for (const Segment& segment : segments) {
    if (segment.first > largest) break;
    if (!pieces.empty() && pieces.back().target == segment.target) {
      pieces.back().weight += segment.weight;
      continue;
    }
    if (!pieces.empty()) pieces.back().is_lone = pieces.back().first + 1 == segment.first;
    pieces.push_back({segment, segment.first == largest});
  }
  return pieces;
}

// The target of whatever a chain does not test for, if the run can be a chain.
std::optional<NodeId> background_of(Run run) {
  if (run.size() > longest_chained_run) return std::nullopt;
  std::optional<NodeId> background;
  for (const Piece& piece : run) {
    if (piece.is_lone) continue;
    if (background && *background != piece.target) return std::nullopt;
    background = piece.target;
  }
  return background.value_or(run.back().target);
}

// Heaviest first.
void list_exceptions(Run run, NodeId background, std::vector<Piece>& exceptions) {
  exceptions.clear();
  for (const Piece& piece : run) {
    if (piece.target == background) continue;
    const auto place =
        std::partition_point(exceptions.begin(), exceptions.end(),
                             [&](const Piece& earlier) { return earlier.weight >= piece.weight; });
    exceptions.insert(place, piece);
  }
}

std::uint64_t weight_of_run(Run run) {
  std::uint64_t weight = 0;
  for (const Piece& piece : run) weight += piece.weight;
  return weight;
}

class OptimalTree {
 public:
  OptimalTree(Run pieces, std::uint64_t instruction_cost)
      : pieces_(pieces),
        instruction_cost_(instruction_cost),
        plans_((pieces.size() + 1) * (pieces.size() + 1)),
        costs_by_end_(plans_.size()) {
    for (std::size_t begin = pieces.size(); begin-- > 0;) {
      std::uint64_t weight = pieces[begin].weight;
      for (std::size_t end = begin + 2; end <= pieces.size(); ++end) {
        weight += pieces[end - 1].weight;
        plan(begin, end) = cheapest_plan(begin, end, weight);
        costs_up_to(end)[begin] = plan(begin, end).cost;
      }
    }
  }

  NodeId build(Graph& graph, DataWord word, std::size_t begin, std::size_t end) {
    if (const std::size_t split = plan(begin, end).split; split != 0) {
      const NodeId above = build(graph, word, split, end);
      const NodeId below = build(graph, word, begin, split);
      return graph.branch(word, Operation::at_least, pieces_[split].first, above, below);
    }
    const Run run = pieces_.subspan(begin, end - begin);
    NodeId chain = background_of(run).value_or(run.back().target);
    list_exceptions(run, chain, exceptions_);
    std::reverse(exceptions_.begin(), exceptions_.end());
    for (const Piece& piece : exceptions_) {
      chain = graph.branch(word, Operation::equal, piece.first, piece.target, chain);
    }
    return chain;
  }

 private:
  struct Plan {
    std::uint64_t cost = 0;
    std::size_t split = 0;  // zero for a chain
  };

  Plan& plan(std::size_t begin, std::size_t end) {
    return plans_[(begin * (pieces_.size() + 1)) + end];
  }

  std::uint64_t* costs_up_to(std::size_t end) { return &costs_by_end_[end * (pieces_.size() + 1)]; }

  Plan cheapest_plan(std::size_t begin, std::size_t end, std::uint64_t weight) {
    Plan best{chain_cost(pieces_.subspan(begin, end - begin), weight)};
    const Plan* below = &plan(begin, 0);
    const std::uint64_t* above = costs_up_to(end);
    const std::uint64_t comparison = weight + instruction_cost_;
    for (std::size_t split = begin + 1; split < end; ++split) {
      const std::uint64_t cost = comparison + below[split].cost + above[split];
      if (cost < best.cost) best = {cost, split};
    }
    return best;
  }

  std::uint64_t chain_cost(Run run, std::uint64_t weight) {
    const auto background = background_of(run);
    if (!background) return std::numeric_limits<std::uint64_t>::max();
    list_exceptions(run, *background, exceptions_);
    std::uint64_t cost = 0;
    for (const Piece& piece : exceptions_) {
      cost += weight + instruction_cost_;
      weight -= piece.weight;
    }
    return cost;
  }

  Run pieces_;
  std::uint64_t instruction_cost_;
  std::vector<Plan> plans_;
  std::vector<std::uint64_t> costs_by_end_;  // transposed, so that the inner loop reads in order
  std::vector<Piece> exceptions_;            // kept to save allocations
};

std::size_t middle_by_weight(Run run) {
  const std::uint64_t half = weight_of_run(run) / 2;
  std::size_t middle = 1;
  for (std::uint64_t below = run[0].weight; below < half && middle + 1 < run.size(); ++middle) {
    below += run[middle].weight;
  }
  return middle;
}

NodeId build_run(Graph& graph, DataWord word, Run run, std::size_t longest,
                 std::uint64_t instruction_cost) {
  if (run.size() <= longest) {
    return OptimalTree(run, instruction_cost).build(graph, word, 0, run.size());
  }
  const std::size_t middle = middle_by_weight(run);
  const NodeId above = build_run(graph, word, run.subspan(middle), longest, instruction_cost);
  const NodeId below = build_run(graph, word, run.first(middle), longest, instruction_cost);
  return graph.branch(word, Operation::at_least, run[middle].first, above, below);
}

// Does the list only tell zero from the rest, so that one `jset` replaces masking and comparing?
bool is_test_for_zero(const std::vector<Piece>& pieces, std::uint32_t mask) {
  const std::uint32_t lowest_bit = mask & -mask;
  return mask != ~0U && pieces.size() == 2 && pieces[1].first <= lowest_bit;
}

}  // namespace

NodeId build_search_tree(Graph& graph, DataWord word, const std::vector<Segment>& segments,
                         std::uint64_t instruction_cost) {
  const std::vector<Piece> pieces = merge_segments(segments, word.mask);
  if (is_test_for_zero(pieces, word.mask)) {
    return graph.branch({.offset = word.offset}, Operation::any_bit, word.mask, pieces[1].target,
                        pieces[0].target);
  }
  const std::size_t longest =
      pieces.size() > very_long_list ? longest_chained_run : longest_optimal_run;
  return build_run(graph, word, pieces, longest, instruction_cost);
}

}  // namespace policyc::compiler
