#include "compiler/profiles/tighten.h"

#include <algorithm>

#include "compiler/analysis/syscalls/dodges.h"
#include "compiler/analysis/syscalls/flag_masks.h"
#include "compiler/analysis/syscalls/rule_text.h"
#include "compiler/analysis/syscalls/solver.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/describe.h"

namespace policyc::compiler {
namespace {

// Its rules are the profile's, in the same order.
Policy policy_of(const ResolvedProfile& profile, Architecture architecture) {
  Policy policy;
  policy.syscalls.default_action.value = profile.default_action;
  for (const ResolvedRule& rule : profile.rules) {
    const Effect effect = rule.action.effect;
    policy.syscalls.rules.emplace_back(effect).calls[architecture].push_back(
        as_the_kernel_reads(rule.condition(), {architecture, *rule.call}, sense_of(effect)));
  }
  return policy;
}

// The rules of one call stand together.
Result<> check_error_numbers(const std::vector<ResolvedRule>& rules, Solver& solver) {
  std::vector<Condition> denied;
  const Syscall* call = nullptr;
  for (const ResolvedRule& rule : rules) {
    if (std::exchange(call, rule.call) != rule.call) denied.clear();
    if (rule.action.effect != Effect::deny) continue;
    if (!denied.empty() && TRY(solver.find_arguments(all_of({rule.condition(), any_of(denied)})))) {
      return fail(
          "a job can step round the refusals of `{}`, and sound ones would give one call two "
          "errnos; give them the same errno",
          call->name);
    }
    denied.push_back(rule.condition());
  }
  return {};
}

}  // namespace

Result<> tighten(ResolvedProfile& profile, Architecture architecture, Warnings& warnings) {
  Solver solver;
  // Masking one `allow` can uncover another's exception. A masked rule is never found again.
  while (true) {
    const Policy policy = policy_of(profile, architecture);
    const std::vector<Dodge> dodges = find_dodges(policy, architecture, solver);
    if (dodges.empty()) break;
    for (const Dodge& dodge : dodges) {
      const Witness arguments = TRY(within(fmt::format("`{}`", dodge.call->name), dodge.arguments));
      const auto& rules = policy.syscalls.rules;
      const auto found = std::ranges::find(rules, dodge.origin,
                                           [](const SyscallRule& rule) { return &rule.origin; });
      ResolvedRule& rule = profile.rules[static_cast<std::size_t>(found - rules.begin())];
      if (rule.masked) return fail("no mask makes the rules for `{}` sound", rule.call->name);
      rule.masked =
          masked_form(rule.condition(), {architecture, *rule.call}, sense_of(found->effect));
      warnings.push_back(fmt::format(
          "under runc one more flag steps round a rule, as in `{}`; the policy masks the flags",
          describe_call(architecture, rule.call->number, arguments.value_or(SyscallArguments{}))));
    }
  }
  std::erase_if(profile.rules, [&](const ResolvedRule& rule) {
    return rule.masked && !condition_text(*rule.masked, {architecture, *rule.call});
  });
  return check_error_numbers(profile.rules, solver);
}

}  // namespace policyc::compiler
