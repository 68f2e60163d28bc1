#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <utility>

#include "compiler/backend/bundle.h"
#include "compiler/backend/libseccomp/libseccomp.h"
#include "compiler/backend/seccomp/seccomp.h"
#include "compiler/prove/prove.h"
#include "tests/unit/compiler/check/loading.h"
#include "tests/unit/compiler/model/sample_rules.h"

namespace policyc::compiler {
namespace {

constexpr Architecture x86_64 = Architecture::x86_64;
constexpr proof::Budget unhurried{.time = std::chrono::hours(1)};
constexpr std::uint32_t allow = SECCOMP_RET_ALLOW;
constexpr std::uint32_t deny = SECCOMP_RET_ERRNO | EPERM;

BpfInstruction statement(int code, std::uint32_t operand = 0) {
  return {.code = static_cast<std::uint16_t>(code), .operand = operand};
}

SyscallRules standard_rules(const std::string& module, const std::string& more = "") {
  return policy_with("use " + module + ".script\nsyscalls {\n" + more + "\n}",
                     "import std." + module)
      .syscalls;
}

SyscallRules varied_rules() {
  return standard_rules("python", R"(deny lseek if offset < -5 with EINVAL
    deny mmap if length > 0x100000005 with ENOMEM
    kill kill if sig == SIGSTOP
    deny fchmod if (mode & 0xc00) != 0 because "no set-id files")");
}

// A second reading of return values, apart from the prover's.
std::uint32_t as_kernel_reads(std::uint32_t result) {
  const std::uint32_t action = result & SECCOMP_RET_ACTION_FULL;
  if (action == SECCOMP_RET_ERRNO) return action | std::min(result & SECCOMP_RET_DATA, 4095U);
  const std::set<std::uint32_t> known{SECCOMP_RET_KILL_THREAD, SECCOMP_RET_TRAP,
                                      SECCOMP_RET_USER_NOTIF,  SECCOMP_RET_TRACE,
                                      SECCOMP_RET_LOG,         SECCOMP_RET_ALLOW};
  return known.contains(action) ? action : SECCOMP_RET_KILL_PROCESS;
}

std::uint32_t outcome(const BpfProgram& program, const SyscallData& call) {
  return as_kernel_reads(must(run_bpf(program, call)).result);
}

// A loaded filter may refuse to let the process exit, and then the trap ends it. ASan would make
// calls of its own before the trap, and spin for ever when they are refused.
[[gnu::no_sanitize_address, gnu::noinline]] void load_and_end(const sock_fprog& program) {
  syscall(SYS_exit_group, syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) != 0 ? 1 : 0);
  __builtin_trap();
}

bool kernel_loads(BpfProgram program) {
  const pid_t child = fork();
  if (child == 0) {
    const sock_fprog given{static_cast<unsigned short>(program.size()),
                           reinterpret_cast<sock_filter*>(program.data())};
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    static_cast<void>(signal(SIGILL, SIG_DFL));
    static_cast<void>(signal(SIGTRAP, SIG_DFL));
    load_and_end(given);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return !WIFEXITED(status) || WEXITSTATUS(status) == 0;
}

std::vector<SyscallData> boundary_calls(const SyscallRules& rules, Architecture architecture) {
  const std::uint32_t native = audit_value(architecture);
  std::vector<SyscallData> calls{{0}, {native - 1}, {native + 1}, {AUDIT_ARCH_I386}};
  for (std::uint32_t number = 0; number < 480; ++number) {
    calls.push_back({native, SyscallNumber{number}});
  }
  for (const std::uint32_t edge : {0x4000'0000U, 0x8000'0000U, 0xffff'ffffU}) {
    for (const std::uint32_t number : {edge - 1, edge})
      calls.push_back({native, SyscallNumber{number}});
  }
  RandomRules random(1);
  for (const SyscallRule& rule : rules.rules) {
    for (const auto& [number, condition, written] : rule.calls[architecture]) {
      for (int left = condition.is_unconditional() ? 0 : 60; left > 0; --left) {
        calls.push_back({native, number, random.arguments_near(condition), random.value()});
      }
    }
  }
  return calls;
}

// Changes one field of one instruction.
BpfProgram mutated(BpfProgram program, RandomRules& random) {
  BpfInstruction& target = program[random.below(program.size())];
  const BpfInstruction before = target;
  while (target == before) {
    const auto step = static_cast<std::uint8_t>((2 * random.below(2)) - 1);
    switch (random.below(6)) {
      case 0:
        target.operand ^= 1U << random.below(32);
        break;
      case 1:
        target.operand += random.below(2) == 0 ? 1 : ~0U;
        break;
      case 2:
        target.if_true += step;
        break;
      case 3:
        target.if_false += step;
        break;
      case 4:
        target.code ^= static_cast<std::uint16_t>(8U << random.below(4));
        break;
      default:
        target = program[random.below(program.size())];
    }
  }
  return program;
}

using Tally = std::map<ProofVerdict, int>;

void try_mutants(const SyscallRules& rules, Architecture architecture, const BpfProgram& original,
                 int count, Tally& tally) {
  proof::Search search(unhurried);
  REQUIRE(prove_filter(rules, architecture, encode_bpf(original), search).verdict ==
          ProofVerdict::proved);
  const std::vector<SyscallData> calls = boundary_calls(rules, architecture);
  RandomRules random(original.size());
  while (count > 0) {
    const BpfProgram mutant = mutated(original, random);
    const auto agree = [&](const SyscallData& call) {
      return outcome(mutant, call) == outcome(original, call);
    };
    const Proof proof = prove_filter(rules, architecture, encode_bpf(mutant), search);
    ++tally[proof.verdict];
    if (proof.verdict == ProofVerdict::differs) REQUIRE_FALSE(agree(proof.counterexample));
    if (proof.verdict == ProofVerdict::proved)
      REQUIRE(std::all_of(calls.begin(), calls.end(), agree));
    if (proof.verdict == ProofVerdict::unloadable) {
      REQUIRE_FALSE(kernel_loads(mutant));
    } else {
      --count;
    }
  }
}

TEST_CASE("of 1,000 loadable mutants of real filters, each is refuted or behaves the same") {
  const SyscallRules python = varied_rules();
  const SyscallRules shell = standard_rules("shell");
  const auto scale = std::getenv("POLICYC_SANITIZE") != nullptr ? 3 : 25;
  Tally tally;
  for (const Architecture architecture : all_architectures) {
    try_mutants(python, architecture, must(generate_filter(python, architecture)), 14 * scale,
                tally);
    try_mutants(shell, architecture, must(generate_filter(shell, architecture)), 5 * scale, tally);
    try_mutants(shell, architecture, must(generate_libseccomp_filter(shell, architecture)), scale,
                tally);
  }
  MESSAGE("refuted ", tally[ProofVerdict::differs], ", the same ", tally[ProofVerdict::proved],
          ", unloadable ", tally[ProofVerdict::unloadable]);
  CHECK(tally[ProofVerdict::unknown] == 0);
  CHECK(tally[ProofVerdict::differs] > 28 * scale);
  CHECK(tally[ProofVerdict::proved] > 4 * scale / 5);
}

// What the kernel does, and what the supervisor answers if it is asked.
std::pair<std::uint32_t, std::optional<Refusal>> supervised_outcome(const SyscallFilter& filter,
                                                                    const SyscallData& call) {
  const std::uint32_t loaded = outcome(filter.loaded, call);
  if (loaded != SECCOMP_RET_USER_NOTIF) return {loaded, std::nullopt};
  const std::uint32_t answer = must(run_bpf(filter.answers, call)).result;
  if (answer >= filter.refusals.size()) return {loaded, std::nullopt};
  return {loaded, filter.refusals[answer]};
}

TEST_CASE("mutants of the loaded filter and of the supervisor's answers") {
  const SyscallRules rules = varied_rules();
  const SyscallFilter original = must(generate_supervised_filter(rules, x86_64));
  const std::vector<SyscallData> calls = boundary_calls(rules, x86_64);
  proof::Search search(unhurried);
  RandomRules random(2);
  for (const auto part : {&SyscallFilter::loaded, &SyscallFilter::answers}) {
    Tally tally;
    for (int left = 100; left > 0; --left) {
      SyscallFilter mutant = original;
      mutant.*part = mutated(original.*part, random);
      const auto agree = [&](const SyscallData& call) {
        return supervised_outcome(mutant, call) == supervised_outcome(original, call);
      };
      const Proof proof = prove_supervised_filter(rules, x86_64, mutant, search);
      ++tally[proof.verdict];
      if (proof.verdict == ProofVerdict::differs) REQUIRE_FALSE(agree(proof.counterexample));
      if (proof.verdict == ProofVerdict::proved)
        REQUIRE(std::all_of(calls.begin(), calls.end(), agree));
    }
    CHECK(tally[ProofVerdict::unknown] == 0);
    CHECK(tally[ProofVerdict::differs] > 30);
  }
}

TEST_CASE("every change to a refusal is refuted") {
  const SyscallRules rules = varied_rules();
  const SyscallFilter original = must(generate_supervised_filter(rules, x86_64));
  proof::Search search(unhurried);
  const auto refutes = [&](std::size_t position, void (*change)(Refusal&)) {
    SyscallFilter mutant = original;
    change(mutant.refusals[position]);
    return prove_supervised_filter(rules, x86_64, mutant, search).verdict == ProofVerdict::differs;
  };
  REQUIRE(original.refusals.size() >= 6);
  for (std::size_t position = 0; position < original.refusals.size(); ++position) {
    const Refusal& refusal = original.refusals[position];
    CHECK_FALSE(refutes(position, [](Refusal&) {}));
    CHECK(refutes(position, [](Refusal& changed) { changed.kills = !changed.kills; }));
    CHECK(refutes(position, [](Refusal& changed) { ++changed.error_number; }) == !refusal.kills);
    if (refusal.cause != RefusalCause::rule) continue;
    CHECK(refutes(position, [](Refusal& changed) { changed.cause = RefusalCause::by_default; }));
    CHECK(refutes(position, [](Refusal& changed) { changed.rule += "0"; }));
    CHECK(refutes(position, [](Refusal& changed) { changed.reason += "!"; }));
  }
  SyscallFilter shortened = original;
  shortened.refusals.pop_back();
  CHECK(prove_supervised_filter(rules, x86_64, shortened, search).verdict == ProofVerdict::differs);
}

std::vector<std::string_view> all_names() {
  std::vector<std::string_view> names;
  for (const Syscall& call : all_syscalls(x86_64)) names.push_back(call.name);
  return names;
}

TEST_CASE("the filters of random policies are proved") {
  proof::Search search(unhurried);
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    const SyscallRules rules = RandomRules(seed).rules(all_names(), 1 + (seed % 20));
    const Architecture architecture = all_architectures[seed % 2];
    const std::string bytes = encode_bpf(must(generate_filter(rules, architecture)));
    const SyscallFilter supervised = must(generate_supervised_filter(rules, architecture));
    must(require_proved(prove_filter(rules, architecture, bytes, search), architecture));
    must(require_proved(prove_supervised_filter(rules, architecture, supervised, search),
                        architecture));
  }
}

TEST_CASE("libseccomp's filters of random policies are proved, unless they are too large") {
  proof::Search search(unhurried);
  int proved = 0;
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    const SyscallRules rules = RandomRules(seed).rules(all_names(), 1 + (seed % 3));
    const Architecture architecture = all_architectures[seed % 2];
    const auto program = generate_libseccomp_filter(rules, architecture);
    if (program) {
      must(require_proved(prove_filter(rules, architecture, encode_bpf(*program), search),
                          architecture));
      SyscallFilter supervised = must(generate_supervised_filter(rules, architecture));
      supervised.loaded = must(generate_supervised_libseccomp_filter(rules, architecture));
      must(require_proved(prove_supervised_filter(rules, architecture, supervised, search),
                          architecture));
      ++proved;
    } else {
      CHECK(program.error().message.starts_with("libseccomp cannot express"));
    }
  }
  CHECK(proved >= 15);
}

TEST_CASE("rules on which libseccomp 2.5.4 does not finish give an error") {
  const SyscallRules rules = RandomRules(128).rules(all_names(), 1);
  const auto program = generate_libseccomp_filter(rules, x86_64);
  if (program) {
    CHECK(prove_filter(rules, x86_64, encode_bpf(*program)).verdict == ProofVerdict::proved);
  } else {
    CHECK(program.error().message.starts_with("libseccomp cannot express"));
  }
}

// The policy's own filter, after a prefix that may return early or else falls through to it.
Proof prove_after(BpfProgram prefix, const SyscallRules& rules, proof::Search& search) {
  for (const BpfInstruction& next : must(generate_filter(rules, x86_64))) prefix.push_back(next);
  return prove_filter(rules, x86_64, encode_bpf(prefix), search);
}

// Runs `body` for `read`, whose first two arguments it finds in the accumulator and the index.
BpfProgram for_read(const BpfProgram& body) {
  const auto skip = static_cast<std::uint8_t>(body.size() + 3);
  BpfProgram prefix{statement(BPF_LD | BPF_ABS, 4),
                    {BPF_JMP | BPF_JEQ, 0, static_cast<std::uint8_t>(skip + 2), AUDIT_ARCH_X86_64},
                    statement(BPF_LD | BPF_ABS, 0),
                    {BPF_JMP | BPF_JEQ, 0, skip, 0},
                    statement(BPF_LD | BPF_ABS, 24),
                    statement(BPF_MISC | BPF_TAX),
                    statement(BPF_LD | BPF_ABS, 16)};
  prefix.insert(prefix.end(), body.begin(), body.end());
  return prefix;
}

TEST_CASE("every instruction that the kernel loads means what the interpreter says") {
  proof::Search search(unhurried);
  int loadable = 0;
  for (int code = 0; code < 0x110; ++code) {
    for (const std::uint32_t operand : {0U, 4U, 33U}) {
      CAPTURE(code);
      CAPTURE(operand);
      // Fixed operands let the interpreter give the one result that the prover must arrive at.
      BpfProgram body{statement(BPF_LD | BPF_IMM, 77),
                      statement(BPF_ST, 4),
                      statement(BPF_LD | BPF_IMM, 900),
                      statement(BPF_LDX | BPF_IMM, 35),
                      {static_cast<std::uint16_t>(code), 1, 0, operand},
                      statement(BPF_ALU | BPF_ADD | BPF_X),
                      statement(BPF_ST, 1),
                      statement(BPF_LDX | BPF_MEM, 4),
                      statement(BPF_ALU | BPF_XOR | BPF_X),
                      statement(BPF_ALU | BPF_AND, 0x7ff),
                      statement(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO),
                      statement(BPF_RET | BPF_A)};
      const bool loads =
          proof::decode_program(encode_bpf(body), kernel_instruction_limit).has_value();
      REQUIRE(loads == kernel_loads(body));
      if (!loads || BPF_CLASS(code) == BPF_RET || code == (BPF_LD | BPF_ABS)) continue;
      ++loadable;
      SyscallRules rules;
      add_rule(rules, Effect::deny, {"read"}).error_number = outcome(body, {}) & SECCOMP_RET_DATA;
      CHECK(prove_after(for_read(body), rules, search).verdict == ProofVerdict::proved);
      CHECK(prove_after(for_read(body), {}, search).verdict == ProofVerdict::differs);
    }
  }
  CHECK(loadable > 90);
}

TEST_CASE("one wrong call is found, however it hides") {
  proof::Search search(unhurried);
  const BpfInstruction wrongly_allow = statement(BPF_RET, allow);
  const Proof pointer = prove_after(
      {statement(BPF_LD | BPF_ABS, 12), {BPF_JMP | BPF_JEQ, 0, 1, 0xbeef}, wrongly_allow}, {},
      search);
  CHECK(pointer.counterexample.instruction_pointer == 0xbeefULL << 32U);
  const Proof product = prove_after(
      for_read({statement(BPF_ALU | BPF_MUL, 3), {BPF_JMP | BPF_JEQ, 0, 1, 1}, wrongly_allow}), {},
      search);
  CHECK(product.counterexample.arguments[0] == 0xaaaa'aaab);
  const Proof division = prove_after(for_read({statement(BPF_ALU | BPF_DIV | BPF_X)}), {}, search);
  CHECK(division.explanation.back() == "filter: kill only the thread");
}

TEST_CASE("return values are compared as the kernel reads them") {
  proof::Search search(unhurried);
  const auto means = [&](std::uint32_t result, Effect effect, std::uint32_t error = EPERM) {
    SyscallRules rules;
    SyscallRule& rule = add_rule(rules, effect, {"read"});
    if (effect == Effect::deny) rule.error_number = error;
    return prove_after(for_read({statement(BPF_RET, result)}), rules, search).verdict ==
           ProofVerdict::proved;
  };
  CHECK(means(allow | 7U, Effect::allow));
  CHECK(means(SECCOMP_RET_ERRNO | 5000U, Effect::deny, 4095));
  CHECK(means(0x1234'0000, Effect::kill));
  CHECK_FALSE(means(SECCOMP_RET_LOG, Effect::allow));
  CHECK_FALSE(means(deny + 1, Effect::deny));
  CHECK_FALSE(means(SECCOMP_RET_KILL_THREAD, Effect::kill));
  CHECK_FALSE(means(SECCOMP_RET_TRAP, Effect::kill));
}

TEST_CASE("a spent budget is unknown, and never a proof") {
  const SyscallRules rules = varied_rules();
  const std::string bytes = encode_bpf(must(generate_filter(rules, x86_64)));
  for (const proof::Budget budget : {proof::Budget{.steps = 1}, proof::Budget{.time = {}}}) {
    proof::Search search(budget);
    const Proof proof = prove_filter(rules, x86_64, bytes, search);
    CHECK(proof.verdict == ProofVerdict::unknown);
    CHECK(error_of(require_proved(proof, x86_64)).starts_with("unknown"));
  }
}

TEST_CASE("a long list is still checked value by value") {
  SyscallRules rules;
  for (std::uint64_t index = 0; index < 3000; ++index) {
    add_rule(rules, Effect::allow, {"ioctl"}, argument_is(1, Comparison::equal, index * 7919));
  }
  const std::string bytes = encode_bpf(must(generate_filter(rules, x86_64)));
  CHECK(prove_filter(rules, x86_64, bytes).verdict == ProofVerdict::proved);
  rules.rules.erase(rules.rules.begin() + 1234);
  CHECK(prove_filter(rules, x86_64, bytes).counterexample.arguments[1] == 1234ULL * 7919);
}

TEST_CASE("a verifier's filters are proved with the bundle") {
  const Policy policy = policy_of(load_files(
      {{"main.policy", policy_text(R"(verify v { policy = "v.policy"; command = ["/x"] })")},
       {"v.policy", policy_text("syscalls { allow read }")}}));
  Bundle bundle = must(generate_bundle(policy));
  must(prove_bundle(policy, bundle));
  bundle.verifiers[0].bundle.filters = bundle.filters;
  CHECK(error_of(prove_bundle(policy, bundle)).starts_with("the verifier v: the filter for"));
}

TEST_CASE("a bundle is proved for both architectures") {
  const Policy policy = policy_with("use python.script", "import std.python");
  const Bundle good = must(generate_bundle(policy));
  must(prove_bundle(policy, good));
  for (const Architecture architecture : all_architectures) {
    Bundle bundle = good;
    bundle.filters[architecture].loaded = {statement(BPF_RET, allow)};
    CHECK(error_of(prove_bundle(policy, bundle))
              .starts_with(fmt::format("the filter for {} differs", to_string(architecture))));
  }
}

}  // namespace
}  // namespace policyc::compiler
