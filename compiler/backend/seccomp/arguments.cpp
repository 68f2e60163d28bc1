// Clauses are compiled last to first, each falling through to what follows it. Neighbours that test
// one subject are painted onto one map of its values, so a thousand rules about an ioctl's request
// become a single search tree:
//
//   deny if request == 5; allow if request in 3..8     0 default, 3 allow, 5 deny, 6 allow, 9
//   default
#include "compiler/backend/seccomp/arguments.h"

#include <iterator>
#include <map>
#include <utility>

#include "compiler/backend/seccomp/formula.h"
#include "compiler/backend/seccomp/search_tree.h"

namespace policyc::compiler {
namespace {

// Each target holds from its key up to the next key. Zero is always a key.
using ValueMap = std::map<std::uint64_t, NodeId>;

NodeId target_at(const ValueMap& map, std::uint64_t value) {
  return std::prev(map.upper_bound(value))->second;
}

void paint(ValueMap& map, const ValueSet& values, NodeId target) {
  for (const auto [first, last] : values) {
    if (last != ~0ULL) map.try_emplace(last + 1, target_at(map, last));
    map.erase(map.lower_bound(first), map.upper_bound(last));
    map[first] = target;
  }
}

std::uint32_t low_half(std::uint64_t value) { return static_cast<std::uint32_t>(value); }
std::uint32_t high_half(std::uint64_t value) { return low_half(value >> 32U); }

// The longer a list, the more its size matters beside its speed: it has to fit in the kernel.
NodeId search_values(Graph& graph, DataWord word, const std::vector<Segment>& segments) {
  return build_search_tree(graph, word, segments, 4 + (segments.size() / 16));
}

// BPF compares 32 bits, so the high half is searched first, and then the low half where it matters.
// Both architectures are little-endian.
NodeId search_argument(Graph& graph, Subject subject, const ValueMap& map) {
  const std::uint32_t offset = first_argument_offset + (8U * subject.position);
  std::vector<Segment> high_segments;
  for (auto entry = map.begin(); entry != map.end() && entry->first <= subject.mask;) {
    const std::uint32_t high = high_half(entry->first);
    std::vector<Segment> low_segments;
    if (low_half(entry->first) != 0) low_segments.push_back({0, std::prev(entry)->second});
    for (; entry != map.end() && high_half(entry->first) == high; ++entry) {
      low_segments.push_back({low_half(entry->first), entry->second});
    }
    if (!high_segments.empty() && high_segments.back().first == high) high_segments.pop_back();
    high_segments.push_back(
        {high, search_values(graph, {offset, low_half(subject.mask)}, low_segments)});
    if (high != ~0U) high_segments.push_back({high + 1, low_segments.back().target});
  }
  return search_values(graph, {offset + 4, high_half(subject.mask)}, high_segments);
}

NodeId build_formula(Graph& graph, const Formula& formula, NodeId if_true, NodeId if_false) {
  if (formula.kind == Formula::Kind::member) {
    ValueMap map{{0, if_false}};
    paint(map, formula.values, if_true);
    return search_argument(graph, formula.subject, map);
  }
  const bool needs_all = formula.kind == Formula::Kind::all_of;
  NodeId rest = needs_all ? if_true : if_false;
  for (std::size_t index = formula.operands.size(); index-- > 0;) {
    rest = build_formula(graph, formula.operands[index], needs_all ? rest : if_true,
                         needs_all ? if_false : rest);
  }
  return rest;
}

struct Case {
  Formula formula;
  NodeId target;

  [[nodiscard]] bool tests_only(Subject subject) const {
    return formula.kind == Formula::Kind::member && formula.subject == subject;
  }
};

// One case for each run of clauses with the same target.
std::vector<Case> cases_of(const std::vector<Clause>& clauses) {
  std::vector<Case> cases;
  for (auto clause = clauses.begin(); clause != clauses.end();) {
    const NodeId target = clause->target;
    std::vector<Formula> alternatives;
    for (; clause != clauses.end() && clause->target == target; ++clause) {
      alternatives.push_back(to_formula(*clause->condition));
    }
    cases.push_back({either(std::move(alternatives)), target});
  }
  return cases;
}

}  // namespace

NodeId build_argument_block(Graph& graph, const std::vector<Clause>& clauses, NodeId otherwise) {
  const std::vector<Case> cases = cases_of(clauses);
  NodeId rest = otherwise;
  for (auto next = cases.rbegin(); next != cases.rend();) {
    if (next->formula.kind != Formula::Kind::member) {
      rest = build_formula(graph, next->formula, next->target, rest);
      ++next;
      continue;
    }
    const Subject subject = next->formula.subject;
    ValueMap map{{0, rest}};
    for (; next != cases.rend() && next->tests_only(subject); ++next) {
      paint(map, next->formula.values, next->target);
    }
    rest = search_argument(graph, subject, map);
  }
  return rest;
}

}  // namespace policyc::compiler
