#include "compiler/analysis/syscalls/syscall_lints.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// Each question reads all of one call's rules. Past this many rules read, the rest go unjudged,
// which keeps the time linear; these are only warnings.
constexpr std::size_t reading_budget = 50'000;

class Lints {
 public:
  explicit Lints(const Policy& policy) : policy_(policy) {
    for (const Architecture architecture : all_architectures) {
      by_call_[architecture] = rules_by_call(policy.syscalls, architecture);
    }
  }

  Diagnostics run() {
    // A profile that is used with different arguments gives one line several rules.
    std::map<Span, std::vector<const SyscallRule*>> lines;
    for (const SyscallRule& rule : policy_.syscalls.rules) lines[rule.origin.span].push_back(&rule);
    for (const auto& [span, rules] : lines) {
      // To override a rule of an imported profile is ordinary.
      const bool is_own = span.source == policy_.origin.span.source;
      winner_ = nullptr;
      if (is_own && std::ranges::none_of(rules, [this](auto* rule) { return may_decide(*rule); }))
        report_idle(span);
    }
    return std::move(diagnostics_);
  }

 private:
  bool may_hold(const Condition& formula) {
    const auto witness = solver_.find_arguments(formula);
    if (!witness) read_ = reading_budget;
    return !witness || witness->has_value();
  }

  bool spend(const CallRules& rules) { return (read_ += rules.size()) <= reading_budget; }

  bool may_decide(const SyscallRule& rule) {
    bool names_a_call = false;
    for (const Architecture architecture : all_architectures) {
      for (const auto& [number, condition, written] : rule.calls[architecture]) {
        names_a_call = true;
        const CallRules& rules = by_call_[architecture][number];
        if (!spend(rules)) return true;
        // A `deny` with an errno is stronger than one without, but does not make it idle.
        const Condition overruled =
            matched_by(rules, [&](const SyscallRule& other) { return other.effect > rule.effect; });
        if (may_hold(all_of({condition, negation(overruled)}))) return true;
        if (winner_ == nullptr) find_winner(rules, condition);
      }
    }
    return !names_a_call;
  }

  void find_winner(const CallRules& rules, const Condition& condition) {
    const auto example = solver_.find_arguments(condition).value_or(std::nullopt);
    if (!example) return;
    winner_ = std::ranges::find_if(rules, [&](const CallRule& other) {
                return holds(*other.condition, *example);
              })->rule;
  }

  void report_idle(Span span) {
    if (winner_ == nullptr) {
      diagnostics_.push_back({Code::rule_never_decides, span, "this rule's condition never holds",
                              "correct it, or remove the rule"});
      return;
    }
    diagnostics_.push_back({Code::rule_never_decides,
                            span,
                            "this rule never decides a call",
                            "remove it, or narrow the stronger rule; order does not matter",
                            {{winner_->origin.span, "this one is stronger"}}});
  }

  const Policy& policy_;
  PerArchitecture<std::map<SyscallNumber, CallRules>> by_call_;
  Solver solver_;
  std::size_t read_ = 0;
  const SyscallRule* winner_ = nullptr;
  Diagnostics diagnostics_;
};

std::optional<unsigned> unread_position(const Condition& condition, const Syscall& call) {
  if (condition.kind == Condition::Kind::test &&
      argument_at(call, condition.test.position) == nullptr)
    return condition.test.position;
  for (const Condition& operand : condition.operands) {
    if (const auto position = unread_position(operand, call)) return position;
  }
  return std::nullopt;
}

void warn_of_unread_argument(const CallSet& calls, const Origin& origin, Diagnostics& found) {
  for (const Architecture architecture : all_architectures) {
    for (const CallMatch& match : calls[architecture]) {
      if (match.condition.is_unconditional()) continue;
      const Syscall& call = *find_syscall(architecture, match.number);
      const auto position = unread_position(match.condition, call);
      if (!position) continue;
      found.push_back({Code::unread_argument, origin.span,
                       fmt::format("`{}` does not read `arg{}`, so a job may put anything there",
                                   call.name, *position),
                       "name the argument that you mean, or remove the comparison"});
      return;
    }
  }
}

}  // namespace

Diagnostics lint_syscalls(const Policy& policy) {
  Diagnostics found = Lints(policy).run();
  for (const SyscallRule& rule : policy.syscalls.rules) {
    if (!lets_through(rule.effect)) warn_of_unread_argument(rule.calls, rule.origin, found);
  }
  for (const SyscallAssertion& assertion : policy.assertions.syscalls) {
    if (!assertion.always) warn_of_unread_argument(assertion.calls, assertion.origin, found);
  }
  return found;
}

}  // namespace policyc::compiler
