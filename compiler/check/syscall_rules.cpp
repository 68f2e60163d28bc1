#include "compiler/check/syscall_rules.h"

#include <unordered_set>

#include "compiler/check/conditions.h"
#include "compiler/check/evaluate.h"
#include "compiler/check/vocabulary.h"

namespace policyc::compiler {

CallSet check_calls(const Site& site, const Expression& names,
                    const std::optional<Expression>& condition, Sense sense) {
  const Value listed = evaluate(site.checker, site.scope(), names);
  CallSet calls;
  if (!check_not_hiding(site.checker, listed)) return calls;
  std::unordered_set<std::string_view> seen;
  for (const Value& name : listed.items()) {
    if (!site.checker.spend(6, names.span)) break;
    if (!check_syscall(site.checker, site.scope(), name) || !seen.insert(name.text).second)
      continue;
    for (const Architecture architecture : all_architectures) {
      const Syscall* call = find_syscall(architecture, name.text);
      if (call == nullptr) continue;
      Condition written =
          condition ? check_condition(site.checker, site.scope(), *condition, *call, architecture)
                    : Condition{};
      calls[architecture].push_back(
          as_the_kernel_reads(std::move(written), {architecture, *call}, sense));
    }
  }
  return calls;
}

void add_syscall_rule(const Site& site, const Statement& statement, Effect effect) {
  const std::string example = fmt::format("{} [name, name] if condition{}", statement.keyword.text,
                                          effect == Effect::deny ? " with EPERM" : "");
  const Form form{.example = example,
                  .least_arguments = 1,
                  .allows_condition = true,
                  .allows_refusal = effect == Effect::deny};
  if (!site.checker.has_form(statement, form)) return;
  SyscallRule rule{.effect = effect,
                   .calls = check_calls(site, statement.arguments[0], statement.condition,
                                        effect == Effect::allow ? Sense::permits : Sense::refuses),
                   .origin = site.checker.origin_of(statement)};
  if (statement.refusal) {
    rule.error_number = as_error_number(site.checker, site.scope(),
                                        evaluate(site.checker, site.scope(), *statement.refusal));
  }
  site.draft.policy.syscalls.rules.push_back(std::move(rule));
}

}  // namespace policyc::compiler
