// For each call, "`after` does this and `before` does that" is a formula on the arguments. Each
// solution names the two lines that decide it. Those are ruled out and the solver is asked again,
// so every pair of lines gets an example of its own.
#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/model/evaluate.h"
#include "compiler/review/domains.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/describe.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// One example settles that a call changed. The rest only name more lines.
constexpr int examples_for_each_call = 32;

using ActionTest = std::function<bool(Action)>;

enum class Freedom : std::uint8_t { killed, denied, allowed };

Freedom freedom_of(Action action) {
  if (lets_through(action.effect)) return Freedom::allowed;
  return action.effect == Effect::kill ? Freedom::killed : Freedom::denied;
}

std::string action_text(Action action) {
  if (action.effect == Effect::deny) {
    return fmt::format("denied with {}", error_name(action.error_number));
  }
  if (action.effect == Effect::log) return "allowed and logged";
  return action.effect == Effect::kill ? "killed" : "allowed";
}

// What one policy says of one call.
struct Treatment {
  const SyscallRules& all;
  CallRules rules;

  // The arguments whose action passes `test`. Each strength of rule overrides the weaker ones.
  [[nodiscard]] Condition where(const ActionTest& test) const {
    std::set<int> strengths;
    for (const CallRule& each : rules) strengths.insert(strength_of(*each.rule));
    Condition result = test(all.default_action.value) ? all_of({}) : any_of({});
    for (const int strength : strengths) {
      const auto matched = [&](bool passing) {
        return matched_by(rules, [&](const SyscallRule& rule) {
          return strength_of(rule) == strength && test(action_of(rule)) == passing;
        });
      };
      result = any_of({matched(true), all_of({negation(matched(false)), std::move(result)})});
    }
    return result;
  }

  [[nodiscard]] Condition reach_of(const Decision& decision) const {
    if (decision.rule == nullptr) {
      return negation(matched_by(rules, [](const SyscallRule&) { return true; }));
    }
    return matched_by(rules, [&](const SyscallRule& rule) { return &rule == decision.rule; });
  }

  [[nodiscard]] Stance stance_of(const Decision& decision) const {
    return {action_text(decision.action),
            decision.rule != nullptr ? decision.rule->origin : all.default_action.origin};
  }

  [[nodiscard]] std::vector<Action> actions() const {
    std::vector<Action> found{all.default_action.value};
    for (const CallRule& each : rules) {
      const Action action = action_of(*each.rule);
      if (std::ranges::find(found, action) == found.end()) found.push_back(action);
    }
    return found;
  }
};

bool is_written_alike(const Treatment& one, const Treatment& other) {
  const auto alike = [](const CallRule& left, const CallRule& right) {
    return left.rule->effect == right.rule->effect &&
           left.rule->error_number == right.rule->error_number &&
           *left.condition == *right.condition;
  };
  return one.all.default_action.value == other.all.default_action.value &&
         std::ranges::equal(one.rules, other.rules, alike);
}

struct Call {
  Architecture architecture;
  const Syscall& syscall;
  Treatment before;
  Treatment after;
};

std::vector<std::string> query_of(const Call& call, const SyscallArguments& arguments) {
  std::vector<std::string> words{"syscall", std::string(call.syscall.name)};
  std::size_t count = arguments.size();
  while (count > 0 && arguments[count - 1] == 0) --count;
  for (std::size_t index = 0; index < count; ++index) {
    words.push_back(fmt::format("{:#x}", arguments[index]));
  }
  words.insert(words.end(), {"--arch", std::string(to_string(call.architecture))});
  return words;
}

// Gathers one change for each pair of deciding lines, whatever calls and architectures they cover.
class Findings {
 public:
  explicit Findings(Solver& solver) : solver_(solver) {}

  void search(const Call& call, const Condition& formula) {
    std::vector<Condition> parts{formula};
    for (int round = 0; round < examples_for_each_call; ++round) {
      const auto found = solve(all_of(parts));
      if (!found) break;
      if (!*found) return;
      parts.push_back(negation(record(call, **found)));
    }
    const Stance unknown{"too much to compare in full"};
    add({nullptr, nullptr, false}, call, {.before = unknown, .after = unknown, .certain = false});
  }

  Changes take() {
    for (std::size_t index = 0; index < changes_.size(); ++index) {
      changes_[index].subject = join({names_[index].begin(), names_[index].end()}, ", ");
    }
    return std::move(changes_);
  }

 private:
  using Key = std::tuple<const SyscallRule*, const SyscallRule*, bool>;

  // Giving up once bounds the time that a policy can waste.
  Result<Witness> solve(const Condition& formula) {
    if (formula == any_of({})) return Witness();
    if (gave_up_) return fail("an earlier question was too hard");
    Result<Witness> found = solver_.find_arguments(formula);
    gave_up_ = !found;
    return found;
  }

  // Returns the arguments that the same two lines match.
  Condition record(const Call& call, const SyscallArguments& arguments) {
    const SyscallData data{audit_value(call.architecture), call.syscall.number, arguments};
    const Decision before = evaluate(call.before.all, call.architecture, data);
    const Decision after = evaluate(call.after.all, call.architecture, data);
    Change change{.before = call.before.stance_of(before),
                  .after = call.after.stance_of(after),
                  .example = describe_call(call.architecture, data.number, arguments)};
    if (call.architecture != all_architectures.front()) {
      change.example += fmt::format(" on {}", to_string(call.architecture));
    }
    if (lets_through(after.action.effect) && !lets_through(before.action.effect)) {
      change.query = query_of(call, arguments);
    }
    add({before.rule, after.rule, true}, call, change);
    return all_of({call.before.reach_of(before), call.after.reach_of(after)});
  }

  void add(const Key& key, const Call& call, const Change& change) {
    const auto [entry, is_new] = indexes_.emplace(key, changes_.size());
    if (is_new) {
      changes_.push_back(change);
      names_.emplace_back();
    }
    names_[entry->second].emplace(call.syscall.name);
  }

  Solver& solver_;
  bool gave_up_ = false;
  std::map<Key, std::size_t> indexes_;
  Changes changes_;
  std::vector<std::set<std::string>> names_;  // of each change's calls
};

// Searches each call, or the `only` one, for arguments whose two actions are `related`.
Changes find_changes(const Sides& sides, bool (*related)(Action before, Action after),
                     std::string_view only = {}) {
  Findings findings(sides.solver);
  for (const Architecture architecture : all_architectures) {
    auto before = rules_by_call(sides.before.syscalls, architecture);
    auto after = rules_by_call(sides.after.syscalls, architecture);
    for (const Syscall& syscall : all_syscalls(architecture)) {
      if (!only.empty() && syscall.name != only) continue;
      const Call call{architecture,
                      syscall,
                      {sides.before.syscalls, before[syscall.number]},
                      {sides.after.syscalls, after[syscall.number]}};
      if (is_written_alike(call.before, call.after)) continue;
      for (const Action action : call.after.actions()) {
        findings.search(
            call, all_of({call.after.where([&](Action other) { return other == action; }),
                          call.before.where([&](Action old) { return related(old, action); })}));
      }
    }
  }
  return findings.take();
}

// A job that survives a refusal can go on to try something else, and still be accepted.
bool is_freer(Action before, Action after) { return freedom_of(after) > freedom_of(before); }

// The runtime does not count `clone3` answered with ENOSYS, since the C library then calls `clone`.
bool stops_being_counted(Action before, Action after) {
  const Action fallback{Effect::deny, *find_error_number("ENOSYS")};
  return before.effect == Effect::deny && before != fallback && after == fallback;
}

bool differs_in_manner(Action before, Action after) {
  return before != after && freedom_of(before) == freedom_of(after);
}

}  // namespace

Changes wider_syscalls(const Sides& sides) {
  Changes changes = find_changes(sides, is_freer);
  const auto counts_denials = [](const Expectation& line) {
    return mentions(line.test, Operation::denials);
  };
  if (std::ranges::any_of(sides.before.expectations, counts_denials))
    append(changes, find_changes(sides, stops_being_counted, "clone3"));
  return changes;
}

Changes neutral_syscalls(const Sides& sides) { return find_changes(sides, differs_in_manner); }

}  // namespace policyc::compiler
