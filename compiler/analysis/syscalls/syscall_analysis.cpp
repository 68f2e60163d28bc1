// Each check states what must never happen as a formula, and reports any call that satisfies it.
#include "compiler/analysis/syscalls/syscall_analysis.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/analysis/syscalls/dangerous_calls.h"
#include "compiler/analysis/syscalls/dodges.h"
#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/describe.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

bool allows_with_reason(const SyscallRule& rule) {
  return rule.effect == Effect::allow && !rule.origin.reason.empty();
}

bool allows_without_reason(const SyscallRule& rule) {
  return rule.effect == Effect::allow && rule.origin.reason.empty();
}

std::string reason_hint(std::string_view remedy) {
  std::string because = "say why the job needs it with `because \"…\"`";
  if (remedy.empty()) return because;
  return fmt::format("{} `{}`, or {}", remedy.starts_with("if ") ? "narrow it to" : "add", remedy,
                     because);
}

// What the checks of all architectures have found. A line is reported once for each code.
struct Findings {
  Diagnostics diagnostics;
  std::set<std::pair<Code, Span>> reported;
  bool gave_up = false;

  void add(Diagnostic diagnostic) {
    if (reported.emplace(diagnostic.code, diagnostic.span).second) {
      diagnostics.push_back(std::move(diagnostic));
    }
  }

  void give_up(Span asker, std::string_view conditions, const Error& why) {
    gave_up = true;
    add({Code::syscall_undecided, asker,
         fmt::format("{} are too hard to decide: {}", conditions, why.message),
         "use fewer or simpler conditions"});
  }
};

struct Example {
  SyscallData call;
  std::string text;  // "`ptrace(…)`", with the architecture where that matters
};

class Checks {
 public:
  Checks(const Policy& policy, Architecture architecture, Solver& solver, Findings& findings)
      : policy_(policy),
        architecture_(architecture),
        by_call_(rules_by_call(policy.syscalls, architecture)),
        solver_(solver),
        findings_(findings) {}

  void run() {
    for (const auto& [number, rules] : by_call_) check_error_numbers(number, rules);
    for (const DangerousCall& dangerous : dangerous_calls(architecture_)) check_reason(dangerous);
    check_assertions();
    if (!policy_.process.run.empty()) check_execve(policy_.process.run.front().origin);
  }

  void check_assertions() {
    for (const SyscallAssertion& assertion : policy_.assertions.syscalls) check(assertion);
    check_dodges();
  }

 private:
  void check_error_numbers(SyscallNumber number, const CallRules& rules) {
    std::map<std::uint32_t, Span> named;
    for (const CallRule& each : rules) {
      const SyscallRule& rule = *each.rule;
      if (rule.error_number) named.try_emplace(*rule.error_number, rule.origin.span);
    }
    if (named.size() < 2) return;
    // Where two rules meet only in another spelling of a call, the author has made no mistake.
    CallRules written = rules;
    for (auto& [rule, condition] : written) {
      condition =
          &std::ranges::find(rule->calls[architecture_], number, &CallMatch::number)->as_written();
    }
    for (const auto& entry : named) {
      const std::uint32_t error = entry.first;
      const auto names_it = [&](const SyscallRule& rule) { return rule.error_number == error; };
      const auto names_later = [&](const SyscallRule& rule) { return rule.error_number > error; };
      const Condition both =
          all_of({matched_by(written, names_it), matched_by(written, names_later)});
      if (const auto example = find(number, both, entry.second)) {
        report_clash(*example, first_match(*example, names_it), first_match(*example, names_later));
      }
    }
  }

  void report_clash(const Example& example, const SyscallRule& one, const SyscallRule& other) {
    const auto [earlier, later] = std::minmax({&one, &other});
    const auto error_of = [](const SyscallRule* rule) {
      return error_name(action_of(*rule).error_number);
    };
    findings_.add({Code::errno_conflict,
                   later->origin.span,
                   fmt::format("{} is denied both with `{}` and with `{}`", example.text,
                               error_of(earlier), error_of(later)),
                   "name one errno, or make the conditions exclude each other",
                   {{earlier->origin.span, fmt::format("this names `{}`", error_of(earlier))}}});
  }

  // What only the default lets through is covered by the default's own reason.
  void check_reason(const DangerousCall& dangerous) {
    const CallRules& rules = rules_of(dangerous.call.number);
    const auto suspect = std::find_if(rules.begin(), rules.end(), [](const CallRule& each) {
      return allows_without_reason(*each.rule);
    });
    if (suspect == rules.end()) return;
    const Condition unexplained =
        all_of({dangerous.call.condition, matched_by(rules, allows_without_reason),
                negation(matched_by(rules, allows_with_reason)), negation(refused_by_rule(rules))});
    const auto example = find(dangerous.call.number, unexplained, suspect->rule->origin.span);
    if (!example) return;
    findings_.add({Code::syscall_needs_reason,
                   first_match(*example, allows_without_reason).origin.span,
                   fmt::format("this allows {}, which {}", example->text, dangerous.danger),
                   reason_hint(dangerous.remedy)});
  }

  void check(const SyscallAssertion& assertion) {
    for (const auto& [number, condition, written] : assertion.calls[architecture_]) {
      const Condition breach = assertion.always ? negation(executes(number)) : executes(number);
      const auto example = find(number, all_of({condition, breach}), assertion.origin.span);
      if (!example) continue;
      report_with_cause(*example,
                        {Code::syscall_assertion_false, assertion.origin.span,
                         fmt::format("this assertion is false: {} is {}", example->text,
                                     assertion.always ? "refused" : "allowed"),
                         assertion.always ? hint_to_allow(*example)
                                          : "narrow what allows the call, or add a `deny` for it"});
      return;
    }
  }

  void check_dodges() {
    if (findings_.gave_up) return;
    for (const Dodge& dodge : find_dodges(policy_, architecture_, solver_)) {
      const Span span = dodge.origin->span;
      const auto example = example_of(dodge.call->number, dodge.arguments, span);
      if (!example) continue;
      findings_.add({Code::deny_can_be_dodged, span,
                     fmt::format("one more flag steps round this: {} gets past it", example->text),
                     dodge.remedy});
    }
  }

  // The filter is loaded before the program starts, and nobody can predict execve's pointers.
  void check_execve(const Origin& run) {
    const SyscallNumber execve = find_syscall(architecture_, "execve")->number;
    const auto example = find(execve, negation(executes(execve)), run.span);
    if (!example) return;
    report_with_cause(*example,
                      {Code::execve_refused, run.span,
                       "this program cannot start, because `execve` is not always allowed",
                       hint_to_allow(*example)});
  }

  [[nodiscard]] std::string hint_to_allow(const Example& example) const {
    if (evaluate(policy_.syscalls, architecture_, example.call).rule != nullptr) {
      return "narrow or remove the rule that refuses it, which no `allow` can overrule";
    }
    const std::string rule =
        allowing_rule(architecture_, example.call.number, example.call.arguments);
    if (rule.empty()) return "narrow the assertion to the kinds of socket that the job needs";
    return fmt::format("add `{}` to a `syscalls` block", rule);
  }

  void report_with_cause(const Example& example, Diagnostic diagnostic) {
    const Decision decision = evaluate(policy_.syscalls, architecture_, example.call);
    const Origin& cause =
        decision.rule != nullptr ? decision.rule->origin : policy_.syscalls.default_action.origin;
    if (cause.is_written()) {
      diagnostic.notes.push_back({cause.span, lets_through(decision.action.effect)
                                                  ? "this allows it"
                                                  : "this refuses it"});
    }
    findings_.add(std::move(diagnostic));
  }

  // A question without an answer is an error at `asker`. It is also the last one asked, which
  // bounds the time that a policy can waste.
  std::optional<Example> find(SyscallNumber number, const Condition& formula, Span asker) {
    if (findings_.gave_up) return std::nullopt;
    return example_of(number, solver_.find_arguments(formula), asker);
  }

  std::optional<Example> example_of(SyscallNumber number, const Result<Witness>& found,
                                    Span asker) {
    if (!found) {
      findings_.give_up(
          asker, fmt::format("the conditions on `{}`", find_syscall(architecture_, number)->name),
          found.error());
    }
    const Witness arguments = found.value_or(std::nullopt);
    if (!arguments) return std::nullopt;
    // The first architecture is checked first, so what is left for another is peculiar to it.
    const bool is_peculiar = architecture_ != all_architectures.front();
    return Example{
        {audit_value(architecture_), number, *arguments},
        fmt::format("`{}`{}{}", describe_call(architecture_, number, *arguments),
                    is_peculiar ? " on " : "", is_peculiar ? to_string(architecture_) : "")};
  }

  [[nodiscard]] const SyscallRule& first_match(
      const Example& example, const std::function<bool(const SyscallRule&)>& chosen) const {
    for (const auto [rule, condition] : rules_of(example.call.number)) {
      if (chosen(*rule) && holds(*condition, example.call.arguments)) return *rule;
    }
    broken_invariant("no rule matches an example");
  }

  [[nodiscard]] const CallRules& rules_of(SyscallNumber number) const {
    static const CallRules none;
    const auto found = by_call_.find(number);
    return found == by_call_.end() ? none : found->second;
  }

  [[nodiscard]] Condition executes(SyscallNumber number) const {
    return permitted(rules_of(number), policy_.syscalls.default_action.value);
  }

  const Policy& policy_;
  Architecture architecture_;
  std::map<SyscallNumber, CallRules> by_call_;
  Solver& solver_;
  Findings& findings_;
};

// Fails when that is too hard to decide.
Result<bool> matches_a_call(const SyscallAssertion& assertion, Solver& solver) {
  for (const Architecture architecture : all_architectures) {
    for (const CallMatch& match : assertion.calls[architecture]) {
      if (TRY(solver.find_arguments(match.as_written()))) return true;
    }
  }
  return false;
}

void check_not_empty(const SyscallAssertion& assertion, Solver& solver, Findings& findings) {
  if (findings.gave_up) return;
  const Result<bool> matches = matches_a_call(assertion, solver);
  if (!matches) {
    findings.give_up(assertion.origin.span, "the conditions of this assertion", matches.error());
  } else if (!*matches) {
    const bool names_none = assertion.calls.x86_64.empty() && assertion.calls.aarch64.empty();
    findings.add({Code::empty_assertion, assertion.origin.span,
                  names_none ? "this assertion names no syscall, so it proves nothing"
                             : "this assertion's condition never holds, so it proves nothing",
                  names_none ? "name a syscall, or remove the assertion"
                             : "correct the condition, or remove the assertion"});
  }
}

void check_default(const Setting<Action>& action, Findings& findings) {
  if (!lets_through(action.value.effect) || !action.origin.reason.empty()) return;
  findings.add(
      {Code::default_needs_reason, action.origin.span,
       "this default lets through every call that no rule refuses, dangerous ones included",
       "allow only what the job needs, or say why with `because \"…\"`"});
}

}  // namespace

Diagnostics check_syscall_assertions(const Policy& policy) {
  Solver solver;
  Findings findings;
  for (const Architecture architecture : all_architectures)
    Checks(policy, architecture, solver, findings).check_assertions();
  for (const SyscallAssertion& assertion : policy.assertions.syscalls)
    check_not_empty(assertion, solver, findings);
  return std::move(findings.diagnostics);
}

Diagnostics analyse_syscalls(const Policy& policy) {
  Solver solver;
  return analyse_syscalls(policy, solver);
}

Diagnostics analyse_syscalls(const Policy& policy, Solver& solver) {
  Findings findings;
  check_default(policy.syscalls.default_action, findings);
  for (const Architecture architecture : all_architectures) {
    Checks(policy, architecture, solver, findings).run();
  }
  for (const SyscallAssertion& assertion : policy.assertions.syscalls) {
    check_not_empty(assertion, solver, findings);
  }
  return std::move(findings.diagnostics);
}

}  // namespace policyc::compiler
