// Most formulas tell only a few kinds of value apart, and trying one of each is a proof:
//
//   request == 5 or request > 9      0 5 6 9 10 and the sign bit stand for every request
//   (flags & 0x30) != 0              0x00 0x10 0x20 0x30 stand for all flags
//
// Z3 takes the rest: wide masks, mixed widths, and too many combinations.
#include "compiler/analysis/syscalls/solver.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "compiler/analysis/syscalls/z3_search.h"
#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

using Kind = Condition::Kind;

Condition combine(Kind kind, std::vector<Condition> operands) {
  Condition combined{.kind = kind};
  for (Condition& operand : operands) {
    const bool is_constant = operand.kind != Kind::test && operand.operands.empty();
    if (is_constant && operand.kind != kind) return std::move(operand);
    if (!is_constant) combined.operands.push_back(std::move(operand));
  }
  return combined;
}

constexpr int most_enumerated_bits = 10;
// In tests evaluated. This takes about as long as starting Z3.
constexpr std::size_t most_steps = 2'000'000;

using Values = std::vector<std::uint64_t>;
using Tests = std::vector<ArgumentTest>;
template <typename T>
using PerArgument = std::array<T, std::tuple_size_v<SyscallArguments>>;

void collect_tests(const Condition& formula, PerArgument<Tests>& tests) {
  if (formula.kind == Condition::Kind::test) tests[formula.test.position].push_back(formula.test);
  for (const Condition& operand : formula.operands) collect_tests(operand, tests);
}

Values subsets_of(std::uint64_t mask) {
  Values values{0};
  while (values.back() != mask) values.push_back((values.back() - mask) & mask);
  return values;
}

// The start of every range in which no test changes its answer.
Values boundaries_of(const Tests& tests, unsigned bits) {
  Values values{0, 1ULL << (bits - 1)};
  for (const ArgumentTest& test : tests) {
    values.push_back(test.value);
    values.push_back((test.value + 1) & low_bits(bits));
  }
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

// Values that stand for all others in the tests of one argument, if a few do.
std::optional<Values> representatives(const Tests& tests) {
  std::uint64_t seen_bits = 0;
  for (const ArgumentTest& test : tests) seen_bits |= test.mask & low_bits(test.bits);
  if (std::popcount(seen_bits) <= most_enumerated_bits) return subsets_of(seen_bits);

  const unsigned bits = tests.front().bits;
  const bool all_plain = std::all_of(tests.begin(), tests.end(), [&](const ArgumentTest& test) {
    return test.bits == bits && (test.mask & low_bits(bits)) == low_bits(bits);
  });
  if (all_plain) return boundaries_of(tests, bits);
  return std::nullopt;
}

std::optional<PerArgument<Values>> few_cases(const Condition& formula) {
  PerArgument<Tests> tests;
  collect_tests(formula, tests);
  PerArgument<Values> cases;
  std::size_t combinations = 1;
  for (std::size_t position = 0; position < cases.size(); ++position) {
    auto values = representatives(tests[position]);
    if (!values) return std::nullopt;
    combinations *= values->size();
    if (combinations > most_steps) return std::nullopt;
    cases[position] = std::move(*values);
  }
  return cases;
}

// Counts through the combinations, as an odometer does.
SyscallArguments combination(const PerArgument<Values>& cases, std::size_t index) {
  SyscallArguments arguments{};
  for (std::size_t position = cases.size(); position-- > 0;) {
    arguments[position] = cases[position][index % cases[position].size()];
    index /= cases[position].size();
  }
  return arguments;
}

std::size_t size_of(const Condition& formula) {
  std::size_t size = 1;
  for (const Condition& operand : formula.operands) size += size_of(operand);
  return size;
}

// The parts that must all hold, smallest first: a narrow question then rules out most cases before
// the policy's thousands of rules are looked at.
std::multimap<std::size_t, const Condition*> parts_by_size(const Condition& formula) {
  if (formula.kind != Condition::Kind::all_of) return {{size_of(formula), &formula}};
  std::multimap<std::size_t, const Condition*> parts;
  for (const Condition& operand : formula.operands) parts.merge(parts_by_size(operand));
  return parts;
}

// Fails when that would take too long.
Result<Witness> try_cases(const Condition& formula) {
  const auto cases = few_cases(formula);
  if (!cases) return fail("too many cases");
  std::size_t combinations = 1;
  for (const Values& values : *cases) combinations *= values.size();

  const auto parts = parts_by_size(formula);
  std::size_t steps = 0;
  for (std::size_t index = 0; index < combinations; ++index) {
    if (steps > most_steps) return fail("too many steps");
    const SyscallArguments arguments = combination(*cases, index);
    const bool all_hold = std::all_of(parts.begin(), parts.end(), [&](const auto& part) {
      steps += part.first;
      return holds(*part.second, arguments);
    });
    if (all_hold) return arguments;
  }
  return std::nullopt;
}

// Clears the bits that do not matter, so that an example shows only what does.
SyscallArguments simplified(const Condition& formula, SyscallArguments arguments) {
  for (std::uint64_t& argument : arguments) {
    for (std::uint64_t bit = 1ULL << 63U; bit != 0; bit >>= 1U) {
      if ((argument & bit) == 0) continue;
      argument ^= bit;
      if (!holds(formula, arguments)) argument ^= bit;
    }
  }
  return arguments;
}

}  // namespace

Condition all_of(std::vector<Condition> operands) {
  return combine(Kind::all_of, std::move(operands));
}

Condition any_of(std::vector<Condition> operands) {
  return combine(Kind::any_of, std::move(operands));
}

Condition negation(Condition operand) {
  if (operand.kind != Kind::test && operand.operands.empty()) {
    return {.kind = operand.kind == Kind::all_of ? Kind::any_of : Kind::all_of};
  }
  Condition negated{.kind = Kind::negation};
  negated.operands.push_back(std::move(operand));
  return negated;
}

Condition matched_by(const CallRules& rules,
                     const std::function<bool(const SyscallRule&)>& chosen) {
  std::vector<Condition> conditions;
  for (const auto [rule, condition] : rules) {
    if (chosen(*rule)) conditions.push_back(*condition);
  }
  return any_of(std::move(conditions));
}

Condition refused_by_rule(const CallRules& rules) {
  return matched_by(rules, [](const SyscallRule& rule) { return !lets_through(rule.effect); });
}

Condition permitted(const CallRules& rules, Action default_action) {
  Condition unrefused = negation(refused_by_rule(rules));
  if (lets_through(default_action.effect)) return unrefused;
  return all_of({std::move(unrefused), matched_by(rules, [](const SyscallRule& rule) {
                   return lets_through(rule.effect);
                 })});
}

Solver::Solver() = default;
Solver::~Solver() = default;

Result<Witness> Solver::find_arguments(const Condition& formula) {
  if (auto settled = try_cases(formula)) return settled;

  if (!z3_) z3_ = std::make_unique<Z3Search>();
  const Witness found = TRY(z3_->find_arguments(formula));
  if (!found) return found;
  if (!holds(formula, *found)) broken_invariant("the solver and the evaluator disagree");
  return simplified(formula, *found);
}

}  // namespace policyc::compiler
