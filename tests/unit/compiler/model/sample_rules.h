// Syscall rules for tests: written by hand, or drawn at random with the values that probe them.
#pragma once

#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {

inline SyscallData call_to(std::string_view name, SyscallArguments arguments = {},
                           Architecture architecture = Architecture::x86_64) {
  return {audit_value(architecture), find_syscall(architecture, name)->number, arguments};
}

// A test of a 32-bit unsigned argument.
inline Condition argument_is(std::uint8_t position, Comparison comparison, std::uint64_t value,
                             std::uint64_t mask = 0xffff'ffff) {
  return {Condition::Kind::test, {position, 32, false, mask, comparison, value}};
}

// The rule's location is its place in the list.
inline SyscallRule& add_rule(SyscallRules& rules, Effect effect,
                             const std::vector<std::string_view>& names,
                             const Condition& condition = {}) {
  const auto place = static_cast<std::uint32_t>(rules.rules.size());
  SyscallRule rule{.effect = effect,
                   .origin = {{SourceId{1}, place, place + 1}, std::to_string(place)}};
  for (const Architecture architecture : all_architectures) {
    for (const std::string_view name : names) {
      const Syscall* call = find_syscall(architecture, name);
      if (call != nullptr) rule.calls[architecture].push_back({call->number, condition});
    }
  }
  return rules.rules.emplace_back(std::move(rule));
}

class RandomRules {
 public:
  explicit RandomRules(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }

  std::uint64_t value() {
    constexpr std::uint64_t edges[] = {0, 0x8000, 1ULL << 16, 1ULL << 31, 1ULL << 32, 1ULL << 63};
    if (below(3) == 0) return below(12);
    return below(3) == 0 ? engine_() : edges[below(std::size(edges))] + below(5) - 2;
  }

  Condition condition(int depth) {
    if (depth == 0 || below(3) == 0) return {Condition::Kind::test, test()};
    Condition result{.kind = static_cast<Condition::Kind>(below(3))};
    const std::uint64_t count = result.kind == Condition::Kind::negation ? 1 : below(4);
    for (std::uint64_t index = 0; index < count; ++index) {
      result.operands.push_back(condition(depth - 1));
    }
    return result;
  }

  // Conditions gather on a few of `names`, so that rules overlap.
  SyscallRules rules(const std::vector<std::string_view>& names, std::uint64_t count) {
    SyscallRules result;
    const auto effect = static_cast<Effect>(below(4));
    result.default_action.value = {effect, effect == Effect::deny ? error_number() : 0};
    const std::uint64_t crowded = below(names.size());
    for (std::uint64_t index = 0; index < count; ++index) {
      const bool is_plain = below(8) == 0;
      std::vector<std::string_view> chosen;
      for (std::uint64_t left = 1 + below(is_plain ? 1 + (names.size() / 8) : 2); left > 0;
           --left) {
        chosen.push_back(
            names[(crowded + below(is_plain ? names.size() : 3 + (count / 4))) % names.size()]);
      }
      SyscallRule& rule = add_rule(result, static_cast<Effect>(1 + below(3)), chosen,
                                   is_plain ? Condition{} : condition(3));
      if (rule.effect == Effect::deny && below(2) == 0) rule.error_number = error_number();
    }
    return result;
  }

  // Arguments at or beside the values that `condition` tests, often with noise in ignored bits.
  void approach(const Condition& condition, SyscallArguments& arguments) {
    for (const Condition& operand : condition.operands) approach(operand, arguments);
    if (condition.kind != Condition::Kind::test || below(3) == 0) return;
    const ArgumentTest& test = condition.test;
    const std::uint64_t step = below(6) == 0 ? 1ULL << 32 : 1;
    const std::uint64_t noise = below(2) == 0 ? engine_() & ~test.mask : 0;
    arguments[test.position] = (test.value + ((below(3) - 1) * step)) ^ noise;
  }

  SyscallArguments arguments_near(const Condition& condition) {
    SyscallArguments arguments;
    for (std::uint64_t& argument : arguments) argument = value();
    approach(condition, arguments);
    return arguments;
  }

 private:
  std::uint32_t error_number() { return static_cast<std::uint32_t>(1 + below(4)); }

  ArgumentTest test() {
    constexpr std::uint8_t widths[] = {16, 32, 32, 64, 64};
    const std::uint8_t bits = widths[below(std::size(widths))];
    const std::uint64_t mask = (below(3) == 0 ? value() : ~0ULL) & low_bits(bits);
    return {.position = static_cast<std::uint8_t>(below(below(2) == 0 ? 2 : 6)),
            .bits = bits,
            .is_signed = below(3) == 0,
            .mask = mask,
            .comparison = below(2) == 0 ? Comparison::equal : static_cast<Comparison>(below(6)),
            .value = value() & (below(4) == 0 ? low_bits(bits) : mask)};
  }

  std::mt19937_64 engine_;
};

}  // namespace policyc::compiler
