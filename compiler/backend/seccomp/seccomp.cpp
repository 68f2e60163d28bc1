// Every program here has one shape: check the architecture, search for the number, judge the
// arguments. The search uses only what the kernel's cache understands, so a call that is allowed
// whatever its arguments never runs the filter at all. The programs differ in what they return.
#include "compiler/backend/seccomp/seccomp.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <map>
#include <utility>

#include "compiler/backend/seccomp/arguments.h"
#include "compiler/backend/seccomp/search_tree.h"
#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// Each syscall number weighs one, except that these go near the root when they have conditions.
constexpr std::string_view hot_calls[] = {"futex", "mmap",   "ioctl",    "fcntl",  "read",
                                          "write", "openat", "mprotect", "madvise"};
constexpr std::uint64_t hot_weight = 100;
constexpr std::uint64_t instruction_cost = 2;

// What a program returns in each case.
struct Results {
  // A rule with no result is left out.
  std::function<std::optional<std::uint32_t>(const SyscallRule&)> of_rule;
  std::uint32_t by_default = 0;
  std::uint32_t unknown_number = 0;
  std::uint32_t foreign_entry = 0;
};

std::uint64_t weight_of(const Syscall& call, const Node& decision) {
  const bool is_hot = std::count(std::begin(hot_calls), std::end(hot_calls), call.name) != 0;
  return is_hot && decision.operation != Operation::result ? hot_weight : 1;
}

NodeId build_call(Graph& graph, const CallRules& rules, const Results& results) {
  std::vector<Clause> clauses;
  for (const auto [rule, condition] : rules) {
    if (const auto result = results.of_rule(*rule)) {
      clauses.push_back({condition, graph.result(*result)});
    }
  }
  return build_argument_block(graph, clauses, graph.result(results.by_default));
}

std::vector<Segment> number_segments(Graph& graph, const SyscallRules& rules,
                                     Architecture architecture, const Results& results) {
  auto by_call = rules_by_call(rules, architecture);
  const NodeId unknown = graph.result(results.unknown_number);
  std::vector<Segment> segments;
  std::uint32_t next = 0;
  for (const Syscall& call : all_syscalls(architecture)) {
    const std::uint32_t number = std::to_underlying(call.number);
    if (number > next) segments.push_back({next, unknown, number - next});
    const NodeId decision = build_call(graph, by_call[call.number], results);
    segments.push_back({number, decision, weight_of(call, graph[decision])});
    next = number + 1;
  }
  segments.push_back({next, unknown});
  if (architecture == Architecture::x86_64) {
    segments.push_back(
        {std::to_underlying(first_x32_number), graph.result(results.foreign_entry), 0});
    segments.push_back({std::to_underlying(no_syscall), unknown, 0});
  }
  return segments;
}

BpfProgram build_program(const SyscallRules& rules, Architecture architecture,
                         const Results& results) {
  Graph graph;
  const NodeId foreign = graph.result(results.foreign_entry);
  const std::vector<Segment> segments = number_segments(graph, rules, architecture, results);
  const NodeId native = build_search_tree(graph, number_word, segments, instruction_cost);
  return assemble(graph, graph.branch(architecture_word, Operation::equal,
                                      audit_value(architecture), native, foreign));
}

// `result_of` gives the kernel's return value for an action.
Result<BpfProgram> build_loadable(const SyscallRules& rules, Architecture architecture,
                                  std::uint32_t (*result_of)(Action)) {
  BpfProgram program =
      build_program(rules, architecture,
                    {.of_rule = [&](const SyscallRule& rule) { return result_of(action_of(rule)); },
                     .by_default = result_of(rules.default_action.value),
                     .unknown_number = result_of({Effect::deny, ENOSYS}),
                     .foreign_entry = SECCOMP_RET_KILL_PROCESS});
  if (program.size() > kernel_instruction_limit) {
    return fail(
        "the syscall filter for {} needs {} instructions, and the kernel takes at most {}; "
        "use fewer conditions, or ranges in place of lists",
        to_string(architecture), program.size(), kernel_instruction_limit);
  }
  return program;
}

std::uint32_t own_result(Action action) {
  switch (action.effect) {
    case Effect::log:
      return SECCOMP_RET_LOG;
    case Effect::allow:
      return SECCOMP_RET_ALLOW;
    case Effect::deny:
      return SECCOMP_RET_ERRNO | (action.error_number & SECCOMP_RET_DATA);
    case Effect::kill:
      return SECCOMP_RET_KILL_PROCESS;
  }
  broken_invariant("an unknown effect");
}

std::uint32_t supervised_result(Action action) {
  return lets_through(action.effect) ? own_result(action) : SECCOMP_RET_USER_NOTIF;
}

// `answers` is asked only about refused calls, so it needs no `allow` rule: where no other rule
// matches, the default must have refused.
void add_answers(SyscallFilter& filter, const SyscallRules& rules, Architecture architecture) {
  const auto add_refusal = [&](RefusalCause cause, Action action, const Origin& origin) {
    filter.refusals.push_back({cause, action.effect == Effect::kill, action.error_number,
                               origin.location, origin.reason});
    return static_cast<std::uint32_t>(filter.refusals.size() - 1);
  };
  const auto unknown = add_refusal(RefusalCause::unknown_number, {Effect::deny, ENOSYS}, {});
  const auto& [action, origin] = rules.default_action;
  const auto by_default =
      lets_through(action.effect) ? unknown : add_refusal(RefusalCause::by_default, action, origin);

  std::map<const SyscallRule*, std::optional<std::uint32_t>> refusal_of;
  for (const SyscallRule& rule : rules.rules) {
    if (lets_through(rule.effect) || rule.calls[architecture].empty()) continue;
    refusal_of[&rule] = add_refusal(RefusalCause::rule, action_of(rule), rule.origin);
  }
  filter.answers =
      build_program(rules, architecture,
                    {.of_rule = [&](const SyscallRule& rule) { return refusal_of[&rule]; },
                     .by_default = by_default,
                     .unknown_number = unknown,
                     .foreign_entry = unknown});
}

}  // namespace

Result<BpfProgram> generate_filter(const SyscallRules& rules, Architecture architecture) {
  return build_loadable(rules, architecture, own_result);
}

Result<SyscallFilter> generate_supervised_filter(const SyscallRules& rules,
                                                 Architecture architecture) {
  SyscallFilter filter;
  filter.loaded = TRY(build_loadable(rules, architecture, supervised_result));
  add_answers(filter, rules, architecture);
  return filter;
}

}  // namespace policyc::compiler
