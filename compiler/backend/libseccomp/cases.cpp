// libseccomp drops a conditional rule beside a plain one, tests an argument once in a rule, and
// compares 64 bits where the kernel reads 32. Disjoint masked equalities avoid all three. They come
// from fixing one bit after another, the highest first, until a rule decides. For a 32-bit `fd <
// 3`:
//
//   fd & 0xfffffffe == 0      the rule         fd & 0xffffffff == 3      the default
//   fd & 0xffffffff == 2      the rule         fd & 0xfffffffc == 4 …    the default
#include "compiler/backend/libseccomp/cases.h"

#include <bit>
#include <optional>

#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// A case takes three instructions or more.
constexpr std::size_t most_cases = kernel_instruction_limit / 3;
constexpr std::size_t most_tests_tried = 20'000'000;

// The answer if the bits fixed so far give one, and otherwise the bit to fix next.
struct Outlook {
  std::optional<bool> answer{};
  std::uint8_t position = 0;
  std::uint64_t bit = 0;
};

Outlook outlook_of(const ArgumentTest& test, const MaskedCase& fixed) {
  const std::uint64_t mask = test.mask & low_bits(test.bits);
  const std::uint64_t open = mask & ~fixed.masks[test.position];
  const std::uint64_t known = fixed.values[test.position] & mask;
  const auto passes = [&](std::uint64_t value) {
    SyscallArguments arguments{};
    arguments[test.position] = value;
    return holds({Condition::Kind::test, test}, arguments);
  };
  // Trying the two extremes settles an order. An equality also needs the nearest match.
  const std::uint64_t sign = test.is_signed ? open & (1ULL << (test.bits - 1U)) : 0;
  const bool answer = passes(known | sign);
  if (answer == passes(known | (open ^ sign)) && answer == passes(known | (test.value & open))) {
    return {answer};
  }
  return {std::nullopt, test.position, std::bit_floor(open)};
}

class CaseSplitter {
 public:
  explicit CaseSplitter(const CaseResults& results) : results_(results) {}

  // The cases within `fixed`. They name only the bits that were fixed after it.
  Result<std::vector<MaskedCase>> split(const CallRules& rules, const MaskedCase& fixed) {
    CallRules possible;
    Outlook next;
    for (const CallRule& rule : rules) {
      const Outlook outlook = look(*rule.condition, fixed);
      if (outlook.answer == false) continue;
      if (possible.empty()) next = outlook;
      possible.push_back(rule);
      if (outlook.answer) break;
    }
    if (tests_tried_ > most_tests_tried) return too_many();
    if (possible.empty()) return whole(results_.by_default);
    if (next.answer) return whole(results_.of_rule(*possible.front().rule));
    return split_at(next, possible, fixed);
  }

 private:
  static Failure too_many() {
    return fail("its conditions make more separate cases than a filter can hold");
  }

  [[nodiscard]] std::vector<MaskedCase> whole(std::uint32_t result) const {
    if (result == results_.omitted) return {};
    return {{.result = result}};
  }

  Result<std::vector<MaskedCase>> split_at(const Outlook& next, const CallRules& rules,
                                           MaskedCase fixed) {
    fixed.masks[next.position] |= next.bit;
    std::vector<MaskedCase> cases = TRY(split(rules, fixed));
    fixed.values[next.position] |= next.bit;
    const std::vector<MaskedCase> with_bit = TRY(split(rules, fixed));
    if (cases == with_bit) return cases;
    for (const MaskedCase& part : with_bit)
      cases.emplace_back(part).values[next.position] |= next.bit;
    for (MaskedCase& part : cases) part.masks[next.position] |= next.bit;
    if (cases.size() > most_cases) return too_many();
    return cases;
  }

  Outlook look(const Condition& condition, const MaskedCase& fixed) {
    if (condition.kind == Condition::Kind::test) {
      ++tests_tried_;
      return outlook_of(condition.test, fixed);
    }
    if (condition.kind == Condition::Kind::negation) {
      Outlook outlook = look(condition.operands.front(), fixed);
      if (outlook.answer) outlook.answer = !*outlook.answer;
      return outlook;
    }
    const bool deciding = condition.kind == Condition::Kind::any_of;
    Outlook first_open{!deciding};
    for (const Condition& operand : condition.operands) {
      const Outlook outlook = look(operand, fixed);
      if (outlook.answer == deciding) return outlook;
      if (!outlook.answer && first_open.answer) first_open = outlook;
    }
    return first_open;
  }

  const CaseResults& results_;
  std::size_t tests_tried_ = 0;
};

}  // namespace

Result<std::vector<MaskedCase>> disjoint_cases(const CallRules& rules, const CaseResults& results) {
  return CaseSplitter(results).split(rules, {});
}

}  // namespace policyc::compiler
