// The kernel takes the action from a result's upper half. It reads the lower half of a denial as
// the error, up to 4095, and kills the process for an action that it does not know.
#include "compiler/prove/results.h"

#include <linux/seccomp.h>

#include <map>
#include <tuple>

#include "runtime/base/json.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler::proof {
namespace {

constexpr std::uint32_t largest_error = 4095;

struct KernelAction {
  std::uint32_t value;
  std::string_view words;
};

// All but killing the process, in ascending order.
constexpr auto kernel_actions = std::to_array<KernelAction>({
    {SECCOMP_RET_KILL_THREAD, "kill only the thread"},
    {SECCOMP_RET_TRAP, "send SIGSYS"},
    {SECCOMP_RET_ERRNO, "deny"},
    {SECCOMP_RET_USER_NOTIF, "ask the supervisor"},
    {SECCOMP_RET_TRACE, "ask a tracer"},
    {SECCOMP_RET_LOG, "log"},
    {SECCOMP_RET_ALLOW, "allow"},
});

WordSet with_any_data(std::uint32_t action) { return {{action, action | SECCOMP_RET_DATA}}; }

WordSet killing_results() {
  WordSet results;
  std::uint32_t next = 0;
  for (const KernelAction& action : kernel_actions) {
    if (action.value > next) results.push_back({next, action.value - 1});
    next = action.value + SECCOMP_RET_DATA + 1;
  }
  results.push_back({next, largest_word});
  return results;
}

WordSet denying_results(std::uint32_t error) {
  const std::uint32_t first = SECCOMP_RET_ERRNO | std::min(error, largest_error);
  return {{first, error < largest_error ? first : first | SECCOMP_RET_DATA}};
}

bool reaches_supervisor(const Decision& decision) {
  return !lets_through(decision.action.effect) && decision.cause != DecisionCause::foreign_entry;
}

// What the job and its receipt see of a refusal. The default's own line is never shown as a rule.
using Answer = std::tuple<RefusalCause, bool, std::uint32_t, std::string, std::string>;

Answer answer_of(const Refusal& refusal) {
  const bool has_rule = refusal.cause == RefusalCause::rule;
  // A file's name need not be UTF-8, so texts are compared as a bundle stores them.
  const auto stored = [&](const std::string& text) { return has_rule ? canonical_json(text) : ""; };
  return {refusal.cause, refusal.kills, refusal.kills ? 0 : refusal.error_number,
          stored(refusal.rule), stored(refusal.reason)};
}

Refusal refusal_of(const Decision& decision) {
  Refusal refusal{RefusalCause::unknown_number, decision.action.effect == Effect::kill,
                  decision.action.error_number};
  if (decision.cause == DecisionCause::by_default) refusal.cause = RefusalCause::by_default;
  if (decision.rule != nullptr) {
    refusal.cause = RefusalCause::rule;
    refusal.rule = decision.rule->origin.location;
    refusal.reason = decision.rule->origin.reason;
  }
  return refusal;
}

std::string describe_denial(std::uint32_t error) {
  const std::string_view name = error_name(error);
  return name.empty() ? fmt::format("deny with errno {}", error)
                      : fmt::format("deny with {}", name);
}

std::string describe_refusal(const Refusal& refusal) {
  std::string cause = refusal.rule;
  if (refusal.cause == RefusalCause::by_default) cause = "the default";
  if (refusal.cause == RefusalCause::unknown_number) cause = "an unknown number";
  return fmt::format("{} ({})", refusal.kills ? "kill" : describe_denial(refusal.error_number),
                     cause);
}

}  // namespace

WordSet standalone_results(const Decision& decision) {
  switch (decision.action.effect) {
    case Effect::log:
      return with_any_data(SECCOMP_RET_LOG);
    case Effect::allow:
      return with_any_data(SECCOMP_RET_ALLOW);
    case Effect::deny:
      return denying_results(decision.action.error_number);
    case Effect::kill:
      return killing_results();
  }
  broken_invariant("an unknown effect");
}

WordSet supervised_results(const Decision& decision) {
  return reaches_supervisor(decision) ? with_any_data(SECCOMP_RET_USER_NOTIF)
                                      : standalone_results(decision);
}

Encoding answer_results(const std::vector<Refusal>& refusals) {
  std::map<Answer, WordSet> positions;
  for (std::uint32_t position = 0; position < refusals.size(); ++position) {
    WordSet& set = positions[answer_of(refusals[position])];
    if (set.empty() || set.back().last + 1 != position) set.push_back({position, position});
    set.back().last = position;
  }
  return [positions = std::move(positions)](const Decision& decision) {
    // The supervisor is never asked about the others, so any answer will do.
    if (!reaches_supervisor(decision)) return WordSet{Interval{}};
    const auto found = positions.find(answer_of(refusal_of(decision)));
    return found == positions.end() ? WordSet{} : found->second;
  };
}

std::string describe_decision(const Decision& decision) {
  if (decision.cause == DecisionCause::foreign_entry) return "kill (a foreign entry point)";
  if (reaches_supervisor(decision)) return describe_refusal(refusal_of(decision));
  return fmt::format("{} ({})", decision.action.effect == Effect::log ? "log" : "allow",
                     decision.rule != nullptr ? decision.rule->origin.location : "the default");
}

std::string describe_kernel_result(std::uint32_t result) {
  const std::uint32_t value = result & SECCOMP_RET_ACTION_FULL;
  if (value == SECCOMP_RET_ERRNO) {
    return describe_denial(std::min(result & SECCOMP_RET_DATA, largest_error));
  }
  for (const KernelAction& action : kernel_actions) {
    if (action.value == value) return std::string(action.words);
  }
  return "kill";
}

std::string describe_answer(const std::vector<Refusal>& refusals, std::uint32_t result) {
  if (result >= refusals.size()) return "the supervisor has no answer";
  return "the supervisor answers " + describe_refusal(refusals[result]);
}

}  // namespace policyc::compiler::proof
