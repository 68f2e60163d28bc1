// A refusal can be dodged if its masked form matches a call that still gets through. So
// `deny socket if type == SOCK_RAW` is sound where no `allow` admits SOCK_RAW | SOCK_CLOEXEC, or
// where other rules refuse that. Most conditions are their own masked form, and ask the solver
// nothing.
#include "compiler/analysis/syscalls/dodges.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/syscalls/flag_masks.h"
#include "compiler/analysis/syscalls/rule_text.h"
#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
#include "runtime/base/json.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t most_dodges = 50;
// Each question reads all of one call's rules, so this keeps the time linear in them.
constexpr std::size_t most_rules_read = 100'000;

// A rule or an `assert never`, which counts as a `deny`.
struct Claim {
  std::string_view keywords;
  Effect effect;
  const CallSet& calls;
  const Origin& origin;
  std::optional<std::uint32_t> error_number{};
};

std::string ending_of(const Claim& claim) {
  std::string ending;
  if (claim.error_number) ending += fmt::format(" with {}", error_name(*claim.error_number));
  if (!claim.origin.reason.empty()) ending += " because " + canonical_json(claim.origin.reason);
  return ending;
}

// One statement for each masked condition, because the calls of a list may differ in theirs.
std::string remedy_for(const Claim& claim, Architecture found_on) {
  std::map<std::string_view, std::optional<std::string>> conditions;
  for (const Architecture architecture : {found_on, all_architectures.front()}) {
    for (const CallMatch& match : claim.calls[architecture]) {
      const NativeCall call{architecture, *find_syscall(architecture, match.number)};
      conditions.try_emplace(
          call.syscall.name,
          condition_text(masked_form(match.as_written(), call, sense_of(claim.effect)), call));
    }
  }
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& [name, condition] : conditions) {
    if (condition) names[*condition].emplace_back(name);
  }
  std::vector<std::string> statements;
  statements.reserve(names.size());
  for (const auto& [condition, calls] : names) {
    statements.push_back(
        fmt::format("{} {}{}{}{}", claim.keywords,
                    calls.size() == 1 ? calls.front() : "[" + join(calls, ", ") + "]",
                    condition.empty() ? "" : " if ", condition, ending_of(claim)));
  }
  const std::string_view or_name_flags = "name the flags that make the call harmless in a mask";
  if (statements.empty()) return fmt::format("remove it, or {}", or_name_flags);
  const std::string masked = fmt::format("write `{}`", join(statements, "; "));
  return names.contains("") ? fmt::format("{}, or {}", masked, or_name_flags) : masked;
}

class DodgeFinder {
 public:
  DodgeFinder(const SyscallRules& rules, Architecture architecture, Solver& solver)
      : rules_(rules), architecture_(architecture), solver_(solver) {}

  void search(const Claim& claim) {
    if (found_.size() >= most_dodges || (!found_.empty() && !found_.back().arguments)) return;
    for (const CallMatch& match : claim.calls[architecture_]) {
      if (match.condition.is_unconditional()) continue;
      const Syscall* call = find_syscall(architecture_, match.number);
      Result<Witness> arguments = way_round(match, {architecture_, *call}, claim.effect);
      if (arguments && !*arguments) continue;
      found_.push_back(
          {&claim.origin, call, std::move(arguments), remedy_for(claim, architecture_)});
      return;
    }
  }

  std::vector<Dodge> take() { return std::move(found_); }

 private:
  Result<Witness> way_round(const CallMatch& match, NativeCall call, Effect effect) {
    const Sense sense = sense_of(effect);
    Condition masked = masked_form(match.as_written(), call, sense);
    if (masked == match.as_written()) return Witness();

    if (by_call_.empty()) by_call_ = rules_by_call(rules_, architecture_);
    const CallRules& rules = by_call_[match.number];
    if ((rules_read_ += rules.size()) > most_rules_read) {
      return fail("too many of them compare flags without a mask");
    }
    const Condition valid = has_only_valid_flags(call);
    if (sense == Sense::permits) return way_into(match.condition, call, rules, valid);
    return solver_.find_arguments(
        all_of({as_the_kernel_reads(std::move(masked), call, sense).condition,
                negation(match.condition), valid, escapes(rules, effect)}));
  }

  // A job that a `kill` was meant for has escaped it even if its call is denied.
  [[nodiscard]] Condition escapes(const CallRules& rules, Effect effect) const {
    const Action by_default = rules_.default_action.value;
    if (effect != Effect::kill) return permitted(rules, by_default);
    const auto kills = [](const SyscallRule& rule) { return rule.effect == Effect::kill; };
    const Condition spared =
        by_default.effect == Effect::kill ? matched_by(rules, std::not_fn(kills)) : Condition{};
    return all_of({spared, negation(matched_by(rules, kills))});
  }

  // A call that this `allow` admits, and that no `allow` would if their exceptions were masked.
  Result<Witness> way_into(const Condition& allowed, NativeCall call, const CallRules& rules,
                           const Condition& valid) {
    if (lets_through(rules_.default_action.value.effect)) return Witness();
    std::vector<Condition> written;
    std::vector<Condition> meant;
    for (const auto [rule, condition] : rules) {
      if (rule->effect != Effect::allow) continue;
      written.push_back(*condition);
      meant.push_back(masked_form(*condition, call, Sense::permits));
    }
    // Rules that together allow everything make no exception.
    if (!TRY(solver_.find_arguments(negation(any_of(std::move(written)))))) return Witness();
    return solver_.find_arguments(all_of(
        {allowed, valid, negation(any_of(std::move(meant))), negation(refused_by_rule(rules))}));
  }

  const SyscallRules& rules_;
  Architecture architecture_;
  Solver& solver_;
  std::map<SyscallNumber, CallRules> by_call_;  // filled for the first question
  std::size_t rules_read_ = 0;
  std::vector<Dodge> found_;
};

}  // namespace

Sense sense_of(Effect effect) { return lets_through(effect) ? Sense::permits : Sense::refuses; }

std::vector<Dodge> find_dodges(const Policy& policy, Architecture architecture, Solver& solver) {
  constexpr std::string_view keywords[] = {"log", "allow", "deny", "kill"};
  DodgeFinder finder(policy.syscalls, architecture, solver);
  for (const SyscallRule& rule : policy.syscalls.rules) {
    finder.search({keywords[std::to_underlying(rule.effect)], rule.effect, rule.calls, rule.origin,
                   rule.error_number});
  }
  for (const SyscallAssertion& assertion : policy.assertions.syscalls) {
    if (assertion.always) continue;
    finder.search({"assert never syscall", Effect::deny, assertion.calls, assertion.origin});
  }
  return finder.take();
}

}  // namespace policyc::compiler
