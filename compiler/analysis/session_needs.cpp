#include "compiler/analysis/session_needs.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "compiler/model/evaluate.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

struct StepperCall {
  std::string_view name;
  SyscallArguments arguments{};
};

// Beyond those that any program needs to start, and to use files.
constexpr StepperCall stepper_calls[] = {
    {"socket", {AF_INET, SOCK_STREAM | SOCK_CLOEXEC}},
    {"socketpair", {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}},
    {"prctl", {PR_SET_CHILD_SUBREAPER, 1}},
    {"clone", {CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD}},
    {"prlimit64", {2, RLIMIT_RSS}},
    {"connect"},
    {"setsockopt"},
    {"sendto"},
    {"recvfrom"},
    {"ppoll"},
    {"pipe2"},
    {"dup3"},
    {"setsid"},
    {"chdir"},
    {"signalfd4"},
    {"rt_sigprocmask"},
    {"wait4"},
    {"kill"},
};

std::vector<std::string> missing_calls(const Policy& policy) {
  std::set<std::string> missing;
  for (const Architecture on : all_architectures) {
    for (const auto& [name, arguments] : stepper_calls) {
      const SyscallData call{audit_value(on), find_syscall(on, name)->number, arguments};
      if (!lets_through(evaluate(policy.syscalls, on, call).action.effect)) missing.emplace(name);
    }
  }
  return {missing.begin(), missing.end()};
}

bool may_start(const Policy& policy, const std::string& program) {
  const ProcessRules rules = process_rules_of(policy.process);
  return std::ranges::any_of(paths_named_by(program, rules), [&](const std::string& path) {
    return check_command_rules({program}, path, rules).has_value();
  });
}

}  // namespace

Diagnostics check_session(const Policy& policy) {
  Diagnostics errors;
  if (!policy.session) return errors;
  const auto& [rule, origin] = *policy.session;
  const auto refuse = [&](const Origin& cause, std::string message, std::string hint) {
    errors.push_back({Code::bad_session, (cause.is_written() ? cause : origin).span,
                      std::move(message), std::move(hint)});
  };
  const auto origin_of = [&](const char* name) {
    return policy.settings.at({Block::session, "", name}).origin;
  };
  const auto bounded = std::ranges::find_if(policy.process.run,
                                            [](auto& run) { return !run.allowed().allows_all(); });
  if (!policy.process.code.value.empty() || bounded != policy.process.run.end()) {
    refuse(bounded != policy.process.run.end() ? bounded->origin : policy.process.code.origin,
           "a session's caller can write files that a program loads, so this would bound nothing",
           "remove it, or turn sessions off with `session { steps = 0 }`");
    return errors;
  }
  for (const Expectation& expectation : policy.expectations) {
    if (mentions(expectation.test, Operation::exit)) {
      refuse(expectation.origin,
             "a session has many commands and no `exit` of its own, so this would check nothing",
             "use a `verify` block, or turn sessions off with `session { steps = 0 }`");
    }
  }
  if (const auto missing = missing_calls(policy); !missing.empty()) {
    refuse(origin,
           fmt::format("a session cannot work without the syscalls {}", join(missing, ", ")),
           "allow them as `base.system` does, or turn sessions off with `session { steps = 0 }`");
  }
  if (rule.terminal && policy.limits.values.terminals == 0) {
    refuse(origin_of("terminal"), "the job has no pseudo-terminals",
           "raise `terminals` in `limits`, or write `terminal = false`");
  }
  const std::string program(program_of(rule.interpreter));
  if (rule.interpreter == Interpreter::none) {
    if (!rule.preload.empty() && !origin_of("interpreter").is_written())
      refuse(origin_of("preload"), "there is no interpreter to import these", "set `interpreter`");
  } else if (!policy.process.run.empty() && !may_start(policy, program)) {
    refuse(origin_of("interpreter"), fmt::format("no `run` rule lets `{}` start", program),
           "use that language's profile");
  }
  return errors;
}

}  // namespace policyc::compiler
