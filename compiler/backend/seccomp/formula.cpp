// Every test becomes "this masked argument is in this set of ranges". A negation is then the
// complement of the set, and tests of one argument merge into one set:
//
//   not (fd < 3) and fd != 7    →    fd in {3..6, 8..largest}
//
// so the generator can search the ranges with one load of the argument.
#include "compiler/backend/seccomp/formula.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

using Kind = Formula::Kind;
constexpr std::uint64_t largest = ~0ULL;

ValueSet united(std::vector<ValueRange> ranges) {
  std::sort(ranges.begin(), ranges.end());
  ValueSet set;
  for (const ValueRange& range : ranges) {
    if (!set.empty() && (set.back().last == largest || range.first <= set.back().last + 1)) {
      set.back().last = std::max(set.back().last, range.last);
    } else {
      set.push_back(range);
    }
  }
  return set;
}

ValueSet complement(const ValueSet& set) {
  ValueSet others;
  std::uint64_t next = 0;
  for (const ValueRange& range : set) {
    if (range.first > next) others.push_back({next, range.first - 1});
    if (range.last == largest) return others;
    next = range.last + 1;
  }
  others.push_back({next, largest});
  return others;
}

// Read as unsigned, the negative numbers lie above the others.
ValueSet values_below(const ArgumentTest& test) {
  const std::uint64_t lowest = test.is_signed ? 1ULL << (test.bits - 1U) : 0;
  if (test.value == lowest) return {};
  if (test.value > lowest) return {{lowest, test.value - 1}};
  if (test.value == 0) return {{lowest, largest}};
  return {{0, test.value - 1}, {lowest, largest}};
}

ValueSet values_passing(const ArgumentTest& test) {
  ValueSet equal{{test.value, test.value}};
  if (test.comparison == Comparison::equal) return equal;
  if (test.comparison == Comparison::not_equal) return complement(equal);

  ValueSet below = values_below(test);
  if (test.comparison == Comparison::less) return below;
  if (test.comparison == Comparison::greater_or_equal) return complement(below);

  below.push_back(equal.front());
  const ValueSet at_most = united(std::move(below));
  return test.comparison == Comparison::less_or_equal ? at_most : complement(at_most);
}

// Enough to factor out a test of each argument. The limit keeps the time linear.
constexpr int deepest_factoring = 6;

Formula combine(Kind kind, std::vector<Formula> operands, int depth = 0);

std::vector<Formula> flattened(Kind kind, std::vector<Formula> operands) {
  std::vector<Formula> flat;
  for (Formula& operand : operands) {
    if (operand.kind == kind) {
      std::move(operand.operands.begin(), operand.operands.end(), std::back_inserter(flat));
    } else {
      flat.push_back(std::move(operand));
    }
  }
  return flat;
}

// `a == 1 or b == 2 or a == 3` → `a in [1, 3] or b == 2`. An intersection is the complement of the
// union of the complements.
std::vector<Formula> with_subjects_merged(Kind kind, std::vector<Formula> operands) {
  std::vector<Formula> merged;
  std::map<Subject, std::size_t> places;
  for (Formula& operand : operands) {
    if (operand.kind != Kind::member) {
      merged.push_back(std::move(operand));
      continue;
    }
    const auto [place, is_new] = places.try_emplace(operand.subject, merged.size());
    if (is_new) merged.push_back({Kind::member, operand.subject});
    const ValueSet added = kind == Kind::any_of ? operand.values : complement(operand.values);
    ValueSet& values = merged[place->second].values;
    values.insert(values.end(), added.begin(), added.end());
  }
  for (const auto& [subject, place] : places) {
    ValueSet& values = merged[place].values;
    values = united(std::move(values));
    if (kind == Kind::all_of) values = complement(values);
  }
  return merged;
}

bool starts_with_member(const Formula& formula) {
  return formula.kind == Kind::all_of && !formula.operands.empty() &&
         formula.operands.front().kind == Kind::member;
}

// `(a and b) or (a and c)` → `a and (b or c)`
std::vector<Formula> factored(std::vector<Formula> alternatives, int depth) {
  std::vector<Formula> result;
  std::map<std::pair<Subject, ValueSet>, std::vector<Formula>> tails;
  for (Formula& alternative : alternatives) {
    if (!starts_with_member(alternative)) {
      result.push_back(std::move(alternative));
      continue;
    }
    std::vector<Formula>& parts = alternative.operands;
    std::vector<Formula>& group = tails[{parts.front().subject, parts.front().values}];
    parts.erase(parts.begin());
    group.push_back(parts.size() == 1 ? std::move(parts.front()) : std::move(alternative));
  }
  for (auto& [head, group] : tails) {
    std::vector<Formula> parts{{Kind::member, head.first, head.second}};
    parts.push_back(group.size() == 1 ? std::move(group.front())
                                      : combine(Kind::any_of, std::move(group), depth + 1));
    result.push_back(combine(Kind::all_of, std::move(parts)));
  }
  return result;
}

Formula combine(Kind kind, std::vector<Formula> operands, int depth) {
  operands = flattened(kind, std::move(operands));
  if (kind == Kind::any_of && depth < deepest_factoring) {
    operands = factored(std::move(operands), depth);
  }
  operands = with_subjects_merged(kind, std::move(operands));
  if (operands.size() == 1) return std::move(operands.front());
  return {.kind = kind, .operands = std::move(operands)};
}

Formula convert(const Condition& condition, bool negated) {
  if (condition.kind == Condition::Kind::negation) {
    return convert(condition.operands.front(), !negated);
  }
  if (condition.kind == Condition::Kind::test) {
    const ArgumentTest& test = condition.test;
    const ValueSet values = values_passing(test);
    return {Kind::member,
            {test.position, test.mask & low_bits(test.bits)},
            negated ? complement(values) : values};
  }
  std::vector<Formula> operands;
  operands.reserve(condition.operands.size());
  for (const Condition& operand : condition.operands) operands.push_back(convert(operand, negated));
  const bool needs_all = (condition.kind == Condition::Kind::all_of) != negated;
  return combine(needs_all ? Kind::all_of : Kind::any_of, std::move(operands));
}

}  // namespace

Formula to_formula(const Condition& condition) { return convert(condition, false); }

Formula either(std::vector<Formula> operands) { return combine(Kind::any_of, std::move(operands)); }

}  // namespace policyc::compiler
