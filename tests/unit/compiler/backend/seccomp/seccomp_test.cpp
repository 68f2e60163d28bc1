#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

#include "compiler/backend/seccomp/seccomp.h"
#include "tests/unit/compiler/model/sample_rules.h"
#include "tests/unit/support.h"

namespace policyc::compiler {
namespace {

constexpr Architecture x86_64 = Architecture::x86_64;

std::uint32_t kernel_result(Action action) {
  if (action.effect == Effect::deny) return SECCOMP_RET_ERRNO | action.error_number;
  if (action.effect == Effect::kill) return SECCOMP_RET_KILL_PROCESS;
  return action.effect == Effect::log ? SECCOMP_RET_LOG : SECCOMP_RET_ALLOW;
}

Refusal refusal_for(const Decision& decision) {
  Refusal refusal{RefusalCause::rule, decision.action.effect == Effect::kill,
                  decision.action.error_number};
  if (decision.cause == DecisionCause::by_default) refusal.cause = RefusalCause::by_default;
  if (decision.cause == DecisionCause::unknown_number) refusal.cause = RefusalCause::unknown_number;
  if (decision.rule != nullptr) refusal.rule = decision.rule->origin.location;
  return refusal;
}

// Both forms of one policy's filter.
struct Filters {
  const SyscallRules& rules;
  Architecture architecture;
  BpfProgram plain = must(generate_filter(rules, architecture));
  SyscallFilter supervised = must(generate_supervised_filter(rules, architecture));

  [[nodiscard]] bool agree_on(const SyscallData& call) const {
    const Decision decision = evaluate(rules, architecture, call);
    const std::uint32_t expected = kernel_result(decision.action);
    if (must(run_bpf(plain, call)).result != expected) return false;
    const std::uint32_t loaded = must(run_bpf(supervised.loaded, call)).result;
    if (lets_through(decision.action.effect) || decision.cause == DecisionCause::foreign_entry) {
      return loaded == expected;
    }
    const std::uint32_t answer = must(run_bpf(supervised.answers, call)).result;
    return loaded == SECCOMP_RET_USER_NOTIF &&
           supervised.refusals.at(answer) == refusal_for(decision);
  }

  void require_agreement(const std::vector<SyscallData>& calls) const {
    for (const SyscallData& call : calls) {
      if (!agree_on(call)) FAIL("they differ on number " << std::to_underlying(call.number));
    }
  }
};

std::vector<std::string_view> all_names() {
  std::vector<std::string_view> names;
  for (const Syscall& call : all_syscalls(x86_64)) names.push_back(call.name);
  return names;
}

std::vector<SyscallData> calls_near_rules(RandomRules& random, const SyscallRules& rules,
                                          Architecture architecture) {
  std::vector<SyscallData> calls;
  for (const SyscallRule& rule : rules.rules) {
    for (const auto& [number, condition, written] : rule.calls[architecture]) {
      for (int left = condition.is_unconditional() ? 1 : 6; left > 0; --left) {
        calls.push_back({audit_value(architecture), number, random.arguments_near(condition)});
      }
    }
  }
  return calls;
}

std::vector<SyscallData> calls_to_every_number(Architecture architecture) {
  std::vector<SyscallData> calls{{.audit_architecture = 0x4000'0003 /* i386 */}};
  for (std::uint32_t number = 0; number < 480; ++number) {
    calls.push_back({audit_value(architecture), SyscallNumber{number}});
  }
  for (const std::uint32_t edge : {0x4000'0000U, 0x8000'0000U, 0xffff'ffffU}) {
    calls.push_back({audit_value(architecture), SyscallNumber{edge - 1}});
    calls.push_back({audit_value(architecture), SyscallNumber{edge}});
  }
  return calls;
}

bool has_long_jump(const BpfProgram& program) {
  return std::any_of(program.begin(), program.end(),
                     [](BpfInstruction each) { return each.code == (BPF_JMP | BPF_JA); });
}

TEST_CASE("both filters agree with the evaluator on 1,000 random policies") {
  const auto names = all_names();
  std::uint64_t with_long_jumps = 0;
  // Under the sanitizers, all of them would take many minutes.
  const std::uint64_t policies = std::getenv("POLICYC_SANITIZE") != nullptr ? 25 : 1000;
  for (std::uint64_t seed = 0; seed < policies; ++seed) {
    CAPTURE(seed);
    RandomRules random(seed);
    const SyscallRules rules = random.rules(names, seed % 25 == 0 ? 120 : random.below(16));
    for (const Architecture architecture : all_architectures) {
      const Filters filters{rules, architecture};
      filters.require_agreement(calls_near_rules(random, rules, architecture));
      filters.require_agreement(calls_to_every_number(architecture));
      with_long_jumps += has_long_jump(filters.plain) ? 1 : 0;
    }
  }
  CHECK(with_long_jumps >= policies / 25);
}

// What the kernel did with each call, in memory that the child shares.
struct Outcomes {
  std::size_t count;
  int errors[4096];
};

constexpr int reached_kernel = 0;

// The calls take no arguments and change nothing, so any arguments are safe.
const std::vector<std::string_view> harmless_calls{"getpid", "getppid", "getuid",      "geteuid",
                                                   "getgid", "getegid", "sched_yield", "gettid"};

[[noreturn]] void make_calls(BpfProgram& program, std::span<const SyscallData> calls,
                             Outcomes& outcomes) {
  const sock_fprog filter{static_cast<unsigned short>(program.size()),
                          reinterpret_cast<sock_filter*>(program.data())};
  if (prctl(PR_SET_DUMPABLE, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
    _exit(1);
  }
  for (const SyscallData& call : calls) {
    const SyscallArguments& with = call.arguments;
    const long result = syscall(static_cast<int>(call.number), with[0], with[1], with[2], with[3],
                                with[4], with[5]);
    outcomes.errors[outcomes.count++] = result < 0 ? errno : reached_kernel;
  }
  _exit(0);
}

void require_kernel_agreement(const SyscallRules& rules, std::vector<SyscallData> calls) {
  const auto action_for = [&](const SyscallData& call) {
    return evaluate(rules, host_architecture(), call).action;
  };
  // Only the first call that kills can be seen, so those go last.
  const auto first_kill = std::stable_partition(calls.begin(), calls.end(), [&](const auto& call) {
    return action_for(call).effect != Effect::kill;
  });
  BpfProgram program = must(generate_filter(rules, host_architecture()));
  void* memory =
      mmap(nullptr, sizeof(Outcomes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  Outcomes& outcomes = *static_cast<Outcomes*>(memory);
  REQUIRE(calls.size() <= std::size(outcomes.errors));

  const pid_t child = fork();
  if (child == 0) make_calls(program, calls, outcomes);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == (first_kill == calls.end() ? 0 : SIGSYS));
  REQUIRE(outcomes.count == static_cast<std::size_t>(first_kill - calls.begin()));
  for (std::size_t index = 0; index < outcomes.count; ++index) {
    REQUIRE(outcomes.errors[index] == static_cast<int>(action_for(calls[index]).error_number));
  }
  munmap(memory, sizeof(Outcomes));
}

TEST_CASE("the kernel agrees with the evaluator") {
  const Architecture host = host_architecture();
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    RandomRules random(seed);
    SyscallRules rules = random.rules(harmless_calls, seed % 10 == 0 ? 60 : 8);
    // Logging would fill the host's audit log.
    if (rules.default_action.value.effect == Effect::log)
      rules.default_action.value = {Effect::allow};
    auto calls = calls_near_rules(random, rules, host);
    calls.push_back({audit_value(host), no_syscall});
    calls.push_back({audit_value(host), SyscallNumber{400}});
    if (seed % 2 == 0) calls.insert(calls.begin(), {audit_value(host), SyscallNumber{0x4000'0027}});
    add_rule(rules, Effect::allow, {"exit_group"});
    require_kernel_agreement(rules, calls);
  }
}

SyscallRules rules_for_requests(std::uint64_t count) {
  SyscallRules rules;
  for (std::uint64_t index = 0; index < count; ++index) {
    add_rule(rules, index % 7 == 0 ? Effect::kill : Effect::allow, {"ioctl"},
             argument_is(1, Comparison::equal, index * 3));
  }
  return rules;
}

TEST_CASE("thousands of rules for one call fit, and are searched in few steps") {
  const SyscallRules rules = rules_for_requests(3000);
  const Filters filters{rules, x86_64};
  for (std::uint64_t request = 0; request < 9010; request += 5) {
    const SyscallData call = call_to("ioctl", {0, request});
    REQUIRE(filters.agree_on(call));
    REQUIRE(must(run_bpf(filters.plain, call)).executed < 40);
  }
}

TEST_CASE("a filter beyond the kernel's limit is refused") {
  const SyscallRules rules = rules_for_requests(5000);
  CHECK(error_of(generate_filter(rules, x86_64)).contains("at most 4096"));
  CHECK(error_of(generate_supervised_filter(rules, x86_64)).contains("at most 4096"));
}

TEST_CASE("calls with the same conditions share their instructions") {
  const auto argument_loads = [](const std::vector<std::string_view>& names) {
    SyscallRules rules;
    add_rule(rules, Effect::allow, names, argument_is(0, Comparison::equal, 1));
    const BpfProgram program = must(generate_filter(rules, x86_64));
    return std::count(program.begin(), program.end(),
                      BpfInstruction{.code = BPF_LD | BPF_W | BPF_ABS, .operand = 16});
  };
  CHECK(argument_loads({"socket", "socketpair", "close", "dup"}) == 1);
}

TEST_CASE("a hot call with conditions is nearer the root than a cold one") {
  SyscallRules rules;
  const auto names = all_names();
  for (std::size_t index = 0; index < names.size(); index += 3) {
    if (names[index] != "futex" && names[index] != "flock") {
      add_rule(rules, Effect::allow, {names[index]});
    }
  }
  add_rule(rules, Effect::allow, {"futex", "flock"}, argument_is(1, Comparison::equal, 1));
  const BpfProgram program = must(generate_filter(rules, x86_64));
  CHECK(must(run_bpf(program, call_to("futex"))).executed + 2 <
        must(run_bpf(program, call_to("flock"))).executed);
}

TEST_CASE("the kernel can cache every call that is allowed whatever its arguments") {
  const auto names = all_names();
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    SyscallRules rules = RandomRules(seed).rules(names, 120);
    std::erase_if(rules.rules,
                  [](const SyscallRule& rule) { return rule.effect != Effect::allow; });
    const Filters filters{rules, x86_64};
    for (const SyscallRule& rule : rules.rules) {
      for (const auto& [number, condition, written] : rule.calls[x86_64]) {
        if (!condition.is_unconditional()) continue;
        REQUIRE(must(run_bpf(filters.plain, {audit_value(x86_64), number})).constant);
        REQUIRE(must(run_bpf(filters.supervised.loaded, {audit_value(x86_64), number})).constant);
      }
    }
  }
}

}  // namespace
}  // namespace policyc::compiler
