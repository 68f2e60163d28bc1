#include <algorithm>
#include <cerrno>

#include "tests/unit/compiler/model/sample_rules.h"
#include "tests/unit/support.h"

namespace policyc::compiler {
namespace {

constexpr Architecture x86_64 = Architecture::x86_64;

TEST_CASE("kill beats a named errno, which beats deny, which beats allow, in any order") {
  SyscallRules rules;
  add_rule(rules, Effect::allow, {"read"}, argument_is(0, Comparison::greater, 0));
  add_rule(rules, Effect::deny, {"read"}, argument_is(0, Comparison::greater, 1));
  add_rule(rules, Effect::deny, {"read"}, argument_is(0, Comparison::greater, 2)).error_number =
      EIO;
  add_rule(rules, Effect::kill, {"read"}, argument_is(0, Comparison::greater, 3));
  const Action expected[] = {
      {Effect::allow}, {Effect::deny, EPERM}, {Effect::deny, EIO}, {Effect::kill}};
  for (int order = 0; order < 2; ++order) {
    CHECK(evaluate(rules, x86_64, call_to("read")).cause == DecisionCause::by_default);
    for (std::uint64_t index = 0; index < 4; ++index) {
      const Decision decision = evaluate(rules, x86_64, call_to("read", {index + 1}));
      CHECK(decision.action == expected[index]);
      CHECK(decision.rule->origin.location == std::to_string(index));
    }
    std::reverse(rules.rules.begin(), rules.rules.end());
  }
}

TEST_CASE("a 32-bit argument is judged on its low half, with its sign") {
  const Condition negative{Condition::Kind::test, {0, 32, true, 0xffff'ffff, Comparison::less, 0}};
  CHECK(holds(negative, {0x8000'0000}));
  CHECK_FALSE(holds(negative, {0xffff'ffff'0000'0001}));
  CHECK(holds(argument_is(0, Comparison::equal, 5), {0x1'0000'0005}));
}

TEST_CASE("no default lets a foreign entry or an unknown number through") {
  const SyscallRules rules{.default_action = {.value = {Effect::allow}}};
  const auto action_at = [&](Architecture architecture, std::uint32_t number) {
    return evaluate(rules, architecture, {audit_value(architecture), SyscallNumber{number}}).action;
  };
  const Action unknown{Effect::deny, ENOSYS};
  CHECK(action_at(x86_64, 0) == Action{Effect::allow});
  CHECK(action_at(x86_64, 400) == unknown);
  CHECK(action_at(x86_64, 0xffff'ffff) == unknown);
  CHECK(action_at(x86_64, 0x4000'0000) == Action{Effect::kill});
  CHECK(action_at(Architecture::aarch64, 0x4000'0000) == unknown);
  CHECK(evaluate(rules, Architecture::aarch64, call_to("read")).action == Action{Effect::kill});
}

}  // namespace
}  // namespace policyc::compiler
