#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>

#include "compiler/analysis/syscalls/solver.h"
#include "compiler/analysis/syscalls/syscall_analysis.h"
#include "compiler/analysis/syscalls/z3_search.h"
#include "tests/unit/compiler/model/sample_rules.h"
#include "tests/unit/support.h"

namespace policyc::compiler {
namespace {

constexpr Comparison equal = Comparison::equal;
constexpr std::uint64_t namespace_flags = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS |
                                          CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |
                                          CLONE_NEWNET;

std::string messages_for(const Policy& policy) {
  std::string text;
  for (const Diagnostic& diagnostic : analyse_syscalls(policy)) text += diagnostic.message + "\n";
  return text;
}

TEST_CASE("trying cases and Z3 give the same verdicts, which sampling confirms") {
  Z3Search z3;
  int by_cases = 0;
  int impossible = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    RandomRules random(seed);
    const Condition formula = all_of({random.condition(2), random.condition(2)});
    const Witness expected = must(z3.find_arguments(formula));
    Solver solver;
    const Witness found = must(solver.find_arguments(formula));
    REQUIRE(found.has_value() == expected.has_value());
    by_cases += solver.has_started_z3() ? 0 : 1;
    impossible += found ? 0 : 1;
    if (found) REQUIRE(holds(formula, *found));
    for (int sample = 0; !found && sample < 50; ++sample) {
      REQUIRE_FALSE(holds(formula, random.arguments_near(formula)));
    }
  }
  CHECK(by_cases > 100);
  CHECK(by_cases < 380);
  CHECK(impossible > 40);
}

TEST_CASE("the usual guards are proved without Z3") {
  Policy policy;
  add_rule(policy.syscalls, Effect::allow, {"clone"}, argument_is(0, equal, 0, namespace_flags));
  add_rule(policy.syscalls, Effect::allow, {"ioctl"});
  add_rule(policy.syscalls, Effect::deny, {"ioctl"},
           any_of({argument_is(1, equal, TIOCSTI), argument_is(1, equal, TIOCLINUX)}));
  add_rule(policy.syscalls, Effect::allow, {"socket"},
           all_of({argument_is(0, equal, AF_INET), argument_is(1, equal, SOCK_STREAM, 0xf)}));
  add_rule(policy.syscalls, Effect::deny, {"socket"}, argument_is(1, equal, SOCK_RAW, 0xf));
  Solver solver;
  CHECK(analyse_syscalls(policy, solver).empty());
  CHECK_FALSE(solver.has_started_z3());
}

TEST_CASE("a deny that judges all 64 bits leaves the dangerous request open") {
  Policy policy;
  add_rule(policy.syscalls, Effect::allow, {"ioctl"});
  add_rule(policy.syscalls, Effect::deny, {"ioctl"}, argument_is(1, equal, TIOCLINUX));
  add_rule(policy.syscalls, Effect::deny, {"ioctl"},
           {Condition::Kind::test, {.position = 1, .value = TIOCSTI}});
  CHECK(messages_for(policy).contains("request=TIOCSTI"));
}

TEST_CASE("a reason covers only the calls that its own rule allows") {
  Policy policy;
  add_rule(policy.syscalls, Effect::allow, {"ptrace"});
  add_rule(policy.syscalls, Effect::allow, {"ptrace"}, argument_is(0, equal, 0)).origin.reason =
      "x";
  CHECK(messages_for(policy).contains("PTRACE_PEEKTEXT"));
  add_rule(policy.syscalls, Effect::allow, {"ptrace"}).origin.reason = "a debugger";
  CHECK(messages_for(policy).empty());
}

TEST_CASE("each call that the language lists needs a reason") {
  for (const char* name : {"ptrace",
                           "process_vm_readv",
                           "process_vm_writev",
                           "bpf",
                           "io_uring_setup",
                           "userfaultfd",
                           "perf_event_open",
                           "keyctl",
                           "add_key",
                           "finit_module",
                           "kexec_load",
                           "mount",
                           "fsopen",
                           "setns",
                           "unshare",
                           "clone",
                           "clone3",
                           "open_by_handle_at",
                           "seccomp",
                           "prctl",
                           "ioctl",
                           "socket",
                           "socketpair"}) {
    Policy policy;
    add_rule(policy.syscalls, Effect::allow, {name});
    CHECK(messages_for(policy).starts_with(std::string("this allows `") + name + "("));
    add_rule(policy.syscalls, Effect::kill, {name});
    CHECK(messages_for(policy).empty());
  }
}

TEST_CASE("errnos clash only where the conditions overlap") {
  Policy policy;
  SyscallRules& rules = policy.syscalls;
  add_rule(rules, Effect::deny, {"close"}, argument_is(0, Comparison::less, 5)).error_number = EIO;
  add_rule(rules, Effect::deny, {"close"}, argument_is(0, equal, 5)).error_number = EBADF;
  add_rule(rules, Effect::deny, {"close"});
  CHECK(messages_for(policy).empty());
  add_rule(rules, Effect::deny, {"close"}, argument_is(0, equal, 4)).error_number = EBADF;
  CHECK(messages_for(policy) == "`close(fd=4)` is denied both with `EIO` and with `EBADF`\n");
}

TEST_CASE("an assertion is judged on every architecture") {
  Policy policy;
  SyscallRule& rule = add_rule(policy.syscalls, Effect::allow, {"sync"});
  policy.assertions.syscalls.push_back({.always = true, .calls = rule.calls});
  CHECK(messages_for(policy).empty());
  rule.calls.aarch64.clear();
  CHECK(messages_for(policy) == "this assertion is false: `sync()` on aarch64 is refused\n");
}

}  // namespace
}  // namespace policyc::compiler
