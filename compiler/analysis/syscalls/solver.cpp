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
#include <vector>

#include "compiler/analysis/syscalls/z3_search.h"
#include "compiler/model/evaluate.h"
#include "runtime/format/syscalls/syscall_table.h"

namespace policyc {
namespace {

constexpr int most_enumerated_bits = 10;
// Combinations × tests. About as long as Z3 takes to start.
constexpr std::size_t most_steps = 1'000'000;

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
  std::size_t steps = 1;
  for (const Tests& of_one : tests) steps += of_one.size();

  PerArgument<Values> cases;
  for (std::size_t position = 0; position < cases.size(); ++position) {
    auto values = representatives(tests[position]);
    if (!values) return std::nullopt;
    steps *= values->size();
    if (steps > most_steps) return std::nullopt;
    cases[position] = std::move(*values);
  }
  return cases;
}

Witness try_cases(const Condition& formula, const PerArgument<Values>& cases,
                  SyscallArguments arguments = {}, std::size_t position = 0) {
  if (position == cases.size()) return holds(formula, arguments) ? Witness(arguments) : Witness();
  for (const std::uint64_t value : cases[position]) {
    arguments[position] = value;
    if (const Witness found = try_cases(formula, cases, arguments, position + 1)) return found;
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

Solver::Solver() = default;
Solver::~Solver() = default;

Result<Witness> Solver::find_arguments(const Condition& formula) {
  if (const auto cases = few_cases(formula)) return try_cases(formula, *cases);

  if (!z3_) z3_ = std::make_unique<Z3Search>();
  const Witness found = TRY(z3_->find_arguments(formula));
  if (!found) return found;
  if (!holds(formula, *found)) broken_invariant("the solver and the evaluator disagree");
  return simplified(formula, *found);
}

}  // namespace policyc
