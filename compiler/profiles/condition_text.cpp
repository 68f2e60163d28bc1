#include "compiler/profiles/condition_text.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/syscalls/rule_text.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/describe.h"

namespace policyc::compiler {
namespace {

std::string number_text(std::uint64_t value) {
  return value < 4096 ? fmt::format("{}", value) : fmt::format("{:#x}", value);
}

class ConditionWriter {
 public:
  ConditionWriter(const ResolvedRule& rule, Architecture architecture)
      : rule_(rule), architecture_(architecture) {}

  // Lone `==` tests of one argument gather into one `in […]`.
  [[nodiscard]] std::vector<std::string> alternatives() const {
    std::map<std::uint8_t, std::vector<std::string>> choices;
    std::vector<std::string> others;
    for (const auto& [tests, unless] : rule_.alternatives) {
      if (tests.size() == 1 && unless.empty() && is_plain_equality(tests.front())) {
        const ArgumentTest& first = tests.front();
        choices[first.position].push_back(value_text(first, first.value, tests));
        continue;
      }
      std::string text = tests_text(tests);
      for (const Tests& winner : unless) {
        text += fmt::format("{}not ({})", text.empty() ? "" : " and ", tests_text(winner));
      }
      const bool is_compound = tests.size() + unless.size() > 1;
      others.push_back(is_compound && rule_.alternatives.size() > 1 ? "(" + text + ")" : text);
    }
    std::vector<std::string> texts;
    texts.reserve(choices.size() + others.size());
    for (const auto& [position, values] : choices) {
      texts.push_back(values.size() == 1
                          ? fmt::format("{} == {}", name_at(position), values.front())
                          : fmt::format("{} in [{}]", name_at(position), join(values, ", ")));
    }
    texts.insert(texts.end(), others.begin(), others.end());
    return texts;
  }

 private:
  static bool is_masked(const ArgumentTest& test) { return test.mask != low_bits(test.bits); }
  static bool is_plain_equality(const ArgumentTest& test) {
    return test.comparison == Comparison::equal && !is_masked(test);
  }

  [[nodiscard]] const SyscallArgument* named_at(std::uint8_t position) const {
    return rule_.raw[position] ? nullptr : argument_at(*rule_.call, position);
  }

  [[nodiscard]] std::string name_at(std::uint8_t position) const {
    const SyscallArgument* argument = named_at(position);
    return argument != nullptr ? std::string(argument->name) : fmt::format("arg{}", position);
  }

  // As a report of a call would show it. What a protocol is called depends on the domain beside it.
  [[nodiscard]] std::string value_text(const ArgumentTest& test, std::uint64_t value,
                                       const Tests& beside) const {
    const SyscallArgument* argument = named_at(test.position);
    if (argument == nullptr) return number_text(value);
    SyscallArguments arguments{};
    for (const ArgumentTest& other : beside) {
      if (is_plain_equality(other)) arguments[other.position] = other.value;
    }
    arguments[test.position] = value;
    const std::string text = describe_argument(architecture_, *argument, arguments);
    // With bits left over it is hardly a set of flags: personality(0xffffffff) is a query.
    return text.contains("|0x") ? number_text(value) : text;
  }

  // Only names that mean the same bits everywhere: the policy is checked for both architectures.
  [[nodiscard]] std::string bits_text(const ArgumentTest& test, std::uint64_t bits,
                                      const Tests& beside) const {
    const std::string text = value_text(test, bits, beside);
    std::vector<std::string> parts;
    for (const std::string_view part : split(text, '|')) {
      const SyscallConstant* constant = find_constant(part);
      if (constant == nullptr ? part.starts_with('-')
                              : constant->value.x86_64 != constant->value.aarch64) {
        return number_text(bits);
      }
      if (constant == nullptr || constant->value.x86_64 != 0) parts.emplace_back(part);
    }
    return parts.empty() ? "0" : join(parts, " | ");
  }

  [[nodiscard]] std::string masked_text(const ArgumentTest& test, const Tests& beside) const {
    const SyscallArgument* argument = named_at(test.position);
    const ConstantFamily* family = argument != nullptr ? find_family(argument->family) : nullptr;
    const std::uint64_t choice_bits = family != nullptr ? family->choice_bits : ~0ULL;
    // A mask over a choice is no choice itself, and a part of a choice has no name.
    const std::uint64_t chosen = test.mask & choice_bits;
    const std::string mask =
        chosen == 0 ? bits_text(test, test.mask, beside) : fmt::format("{:#x}", test.mask);
    const std::string value = chosen == 0 || chosen == choice_bits
                                  ? bits_text(test, test.value, beside)
                                  : number_text(test.value);
    return fmt::format("({} & {}) == {}", name_at(test.position),
                       mask.contains('|') ? "(" + mask + ")" : mask, value);
  }

  // A profile compares without sign, so to it a negative argument is a very large one.
  [[nodiscard]] std::string ordered_text(const ArgumentTest& test) const {
    const std::string name = name_at(test.position);
    const SyscallArgument* argument = named_at(test.position);
    const bool is_upper_bound =
        test.comparison == Comparison::less || test.comparison == Comparison::less_or_equal;
    const bool is_strict =
        test.comparison == Comparison::less || test.comparison == Comparison::greater;
    std::string plain = fmt::format("{} {}{} {}", name, is_upper_bound ? '<' : '>',
                                    is_strict ? "" : "=", number_text(test.value));
    if (argument == nullptr || !argument->is_signed) return plain;
    if (!is_upper_bound) return fmt::format("({} or {} < 0)", plain, name);
    return fmt::format("{} in 0..{}", name, number_text(test.value - (is_strict ? 1 : 0)));
  }

  [[nodiscard]] std::string test_text(const ArgumentTest& test, const Tests& beside) const {
    if (is_masked(test)) return masked_text(test, beside);
    const bool is_equal = test.comparison == Comparison::equal;
    if (!is_equal && test.comparison != Comparison::not_equal) return ordered_text(test);
    return fmt::format("{} {} {}", name_at(test.position),
                       is_equal ? "==" : "!=", value_text(test, test.value, beside));
  }

  [[nodiscard]] std::string tests_text(const Tests& tests) const {
    std::vector<std::string> parts;
    for (const ArgumentTest& test : tests) parts.push_back(test_text(test, tests));
    return join(parts, " and ");
  }

  const ResolvedRule& rule_;
  Architecture architecture_;
};

}  // namespace

std::vector<std::string> alternative_texts(const ResolvedRule& rule, Architecture architecture) {
  if (!rule.masked) return ConditionWriter(rule, architecture).alternatives();
  const std::string text = condition_text(*rule.masked, {architecture, *rule.call}).value_or("");
  return text.empty() ? std::vector<std::string>{} : std::vector{text};
}

}  // namespace policyc::compiler
