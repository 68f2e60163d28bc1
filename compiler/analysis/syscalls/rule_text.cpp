#include "compiler/analysis/syscalls/rule_text.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/analysis/syscalls/solver.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/describe.h"

namespace policyc::compiler {
namespace {

using Kind = Condition::Kind;

bool is_equality(const ArgumentTest& test) {
  return test.comparison == Comparison::equal || test.comparison == Comparison::not_equal;
}

class TestWriter {
 public:
  TestWriter(const ArgumentTest& test, NativeCall call)
      : test_(test),
        architecture_(call.architecture),
        argument_(named_argument(test, call.syscall)) {
    const ConstantFamily* family = find_family(argument_.family);
    choice_bits_ = family != nullptr ? family->choice_bits : 0;
  }

  [[nodiscard]] std::string subject() const {
    std::string name =
        argument_.name.empty() ? fmt::format("arg{}", test_.position) : std::string(argument_.name);
    if (!is_masked()) return name;
    const std::string mask = bits_text(test_.mask);
    return fmt::format("({} & {})", name, mask.contains('|') ? "(" + mask + ")" : mask);
  }

  [[nodiscard]] std::string value() const {
    if (!is_equality(test_)) {
      return test_.is_signed ? fmt::format("{}", sign_extended(test_.value, test_.bits))
                             : fmt::format("{}", test_.value);
    }
    // A part of a choice has no name.
    if (is_masked() && (choice_bits_ == 0 || (choice_bits_ & ~test_.mask) != 0)) {
      return bits_text(test_.value);
    }
    return join(names_of(test_.value), " | ");
  }

 private:
  // One with no name if only `argN` can spell the test.
  static SyscallArgument named_argument(const ArgumentTest& test, const Syscall& call) {
    const SyscallArgument unnamed{.position = test.position, .bits = test.bits};
    const SyscallArgument* argument = argument_at(call, test.position);
    if (argument == nullptr) return unnamed;
    const bool asks_for_null = is_equality(test) && test.value == 0 && test.mask == ~0ULL;
    if (argument->is_pointer) return asks_for_null ? *argument : unnamed;
    return is_equality(test) || test.is_signed == argument->is_signed ? *argument : unnamed;
  }

  [[nodiscard]] bool is_masked() const { return test_.mask != low_bits(test_.bits); }

  [[nodiscard]] std::vector<std::string> names_of(std::uint64_t value) const {
    SyscallArguments arguments{};
    arguments[test_.position] = value;
    const std::string text = describe_argument(architecture_, argument_, arguments);
    const auto names = split(text, '|');
    return {names.begin(), names.end()};
  }

  // Flags go by their names, because their bits may differ between the architectures.
  [[nodiscard]] std::string bits_text(std::uint64_t bits) const {
    const std::uint64_t choice = bits & choice_bits_;
    if (choice == 0) return flags_text(bits);
    return fmt::format("{:#x}{}", choice, bits == choice ? "" : " | " + flags_text(bits ^ choice));
  }

  [[nodiscard]] std::string flags_text(std::uint64_t flags) const {
    constexpr int most_named_flags = 12;
    if (std::popcount(flags) > most_named_flags) return fmt::format("{:#x}", flags);
    std::vector<std::string> names = names_of(flags);
    std::erase_if(names, [&](const std::string& name) {
      return find_constant(name) != nullptr && constant_bits(architecture_, name) == 0;
    });
    return names.empty() ? "0" : join(names, " | ");
  }

  ArgumentTest test_;
  Architecture architecture_;
  SyscallArgument argument_;
  std::uint64_t choice_bits_ = 0;
};

bool is_list(const Condition& condition) {
  return condition.kind == Kind::any_of &&
         std::ranges::all_of(condition.operands, [&](const Condition& operand) {
           const ArgumentTest& first = condition.operands.front().test;
           return operand.kind == Kind::test && operand.test.comparison == Comparison::equal &&
                  operand.test.position == first.position && operand.test.mask == first.mask;
         });
}

// Without the parts that always or never hold, which the language cannot write.
Condition folded(const Condition& condition) {
  if (condition.kind == Kind::test) return condition;
  std::vector<Condition> operands;
  operands.reserve(condition.operands.size());
  for (const Condition& operand : condition.operands) operands.push_back(folded(operand));
  if (condition.kind == Kind::negation) return negation(std::move(operands.front()));
  Condition whole =
      condition.kind == Kind::all_of ? all_of(std::move(operands)) : any_of(std::move(operands));
  return whole.operands.size() == 1 ? std::move(whole.operands.front()) : whole;
}

std::string text_of(const Condition& condition, NativeCall call, bool is_nested) {
  if (condition.kind == Kind::test) {
    constexpr std::string_view signs[] = {"==", "!=", "<", "<=", ">", ">="};
    const TestWriter writer(condition.test, call);
    return fmt::format("{} {} {}", writer.subject(),
                       signs[std::to_underlying(condition.test.comparison)], writer.value());
  }
  if (condition.kind == Kind::negation) {
    return fmt::format("not ({})", text_of(condition.operands.front(), call, false));
  }
  const bool lists = is_list(condition);
  std::vector<std::string> parts;
  parts.reserve(condition.operands.size());
  for (const Condition& operand : condition.operands) {
    parts.push_back(lists ? TestWriter(operand.test, call).value() : text_of(operand, call, true));
  }
  if (lists) {
    return fmt::format("{} in [{}]", TestWriter(condition.operands.front().test, call).subject(),
                       join(parts, ", "));
  }
  const std::string text = join(parts, condition.kind == Kind::all_of ? " and " : " or ");
  return is_nested ? "(" + text + ")" : text;
}

}  // namespace

std::optional<std::string> condition_text(const Condition& condition, NativeCall call) {
  const Condition plain = folded(condition);
  if (plain.is_unconditional()) return "";
  if (plain == any_of({})) return std::nullopt;
  return text_of(plain, call, false);
}

}  // namespace policyc::compiler
