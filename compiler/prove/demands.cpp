// All possible calls are cut into regions by architecture and number, and each region gets a list
// in which the first match decides. For `allow socket` and `deny socket if family == AF_PACKET`,
// the region of `socket` demands a denial if the family is AF_PACKET, and otherwise the allowing
// value. When the search narrows a region to a smaller box of arguments, the tests that the box
// settles drop out of the list.
#include "compiler/prove/demands.h"

#include <bit>
#include <cerrno>
#include <map>
#include <utility>

#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler::proof {
namespace {

using Kind = Condition::Kind;

// The generator has a helper for this. Using it would let one mistake hide in both.
std::map<SyscallNumber, Demands> demands_by_number(const SyscallRules& rules,
                                                   Architecture architecture,
                                                   const Encoding& encoding) {
  std::multimap<int, const SyscallRule*, std::greater<>> strongest_first;
  for (const SyscallRule& rule : rules.rules) strongest_first.emplace(strength_of(rule), &rule);
  std::map<SyscallNumber, Demands> demands;
  for (const auto& [strength, rule] : strongest_first) {
    const WordSet results = encoding({action_of(*rule), DecisionCause::rule, rule});
    for (const CallMatch& match : rule->calls[architecture]) {
      demands[match.number].push_back({match.condition, results});
    }
  }
  return demands;
}

Region region(Interval architectures, Interval numbers, Demands demands) {
  Box box{};
  box[architecture_index] = architectures;
  box[number_index] = numbers;
  return {box, std::move(demands)};
}

std::vector<Interval> unknown_numbers(Architecture architecture) {
  std::vector<Interval> gaps;
  std::uint32_t next = 0;
  for (const Syscall& call : all_syscalls(architecture)) {
    const std::uint32_t number = std::to_underlying(call.number);
    if (number > next) gaps.push_back({next, number - 1});
    next = number + 1;
  }
  const bool has_x32 = architecture == Architecture::x86_64;
  gaps.push_back({next, has_x32 ? std::to_underlying(first_x32_number) - 1 : largest_word - 1});
  gaps.push_back({largest_word, largest_word});
  return gaps;
}

struct Bounds {
  std::uint64_t least;
  std::uint64_t most;
};

// Of `argument & mask` in the box, read without a sign.
Bounds bounds_of(const ArgumentTest& test, const Box& box) {
  const Interval low = box[argument_index(test.position)];
  const Interval high = test.bits > 32 ? box[argument_index(test.position) + 1] : Interval{0, 0};
  const std::uint64_t first = joined(low.first, high.first);
  const std::uint64_t last = joined(low.last, high.last);
  const std::uint64_t mask = test.mask & low_bits(test.bits);
  const std::uint64_t varying = low_bits(static_cast<unsigned>(std::bit_width(first ^ last)));
  // A mask that keeps every varying bit keeps the order too.
  if ((mask & varying) == varying) return {first & mask, last & mask};
  return {first & ~varying & mask, (first | varying) & mask};
}

std::optional<bool> settle(const ArgumentTest& test, const Box& box) {
  const auto [least, most] = bounds_of(test, box);
  if (least != most) {
    const bool asks_order =
        test.comparison != Comparison::equal && test.comparison != Comparison::not_equal;
    const bool changes_sign = test.is_signed && ((least ^ most) >> (test.bits - 1U)) != 0;
    if (asks_order ? changes_sign : least <= test.value && test.value <= most) return std::nullopt;
  }
  // What remains changes its answer at most once between the bounds.
  const auto passes = [&](std::uint64_t value) {
    SyscallArguments arguments{};
    arguments[test.position] = value;
    return holds({Kind::test, test}, arguments);
  };
  const bool answer = passes(least);
  return answer == passes(most) ? std::optional(answer) : std::nullopt;
}

Condition constant(bool value) { return {value ? Kind::all_of : Kind::any_of}; }

std::optional<bool> constant_value(const Condition& condition) {
  if (condition.kind == Kind::test || !condition.operands.empty()) return std::nullopt;
  return condition.kind == Kind::all_of;
}

Condition narrowed_condition(const Condition& condition, const Box& box) {
  if (condition.kind == Kind::test) {
    const auto answer = settle(condition.test, box);
    return answer ? constant(*answer) : condition;
  }
  Condition rest{condition.kind};
  for (const Condition& operand : condition.operands) {
    Condition part = narrowed_condition(operand, box);
    const auto answer = constant_value(part);
    if (!answer) {
      rest.operands.push_back(std::move(part));
    } else if (condition.kind == Kind::negation) {
      return constant(!*answer);
    } else if (*answer == (condition.kind == Kind::any_of)) {
      return part;
    }
  }
  return rest;
}

}  // namespace

std::vector<Region> regions_of(const SyscallRules& rules, Architecture architecture,
                               const Encoding& encoding) {
  const Demand by_default{{}, encoding({rules.default_action.value, DecisionCause::by_default})};
  const Demand unknown{{}, encoding({{Effect::deny, ENOSYS}, DecisionCause::unknown_number})};
  const Demand foreign{{}, encoding({{Effect::kill}, DecisionCause::foreign_entry})};
  const Interval native{audit_value(architecture), audit_value(architecture)};

  std::vector<Region> regions;
  auto by_number = demands_by_number(rules, architecture, encoding);
  for (const Syscall& call : all_syscalls(architecture)) {
    const std::uint32_t number = std::to_underlying(call.number);
    regions.push_back(region(native, {number, number}, std::move(by_number[call.number])));
    regions.back().demands.push_back(by_default);
  }
  for (const Interval gap : unknown_numbers(architecture)) {
    regions.push_back(region(native, gap, {unknown}));
  }
  if (architecture == Architecture::x86_64) {
    regions.push_back(
        region(native, {std::to_underlying(first_x32_number), largest_word - 1}, {foreign}));
  }
  regions.push_back(region({0, native.first - 1}, {}, {foreign}));
  regions.push_back(region({native.first + 1, largest_word}, {}, {foreign}));
  return regions;
}

Demands narrowed(const Demands& demands, const Box& box) {
  Demands rest;
  for (const Demand& demand : demands) {
    Condition condition = narrowed_condition(demand.condition, box);
    const auto answer = constant_value(condition);
    if (answer != false) rest.push_back({std::move(condition), demand.results});
    if (answer == true) break;
  }
  return rest;
}

}  // namespace policyc::compiler::proof
