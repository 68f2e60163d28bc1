#include "runtime/sandbox/job_filters.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>

namespace policyc::sandbox {
namespace {

constexpr BpfInstruction load(std::uint32_t offset) {
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
}

// Each test skips `if_true` or `if_false` instructions.
constexpr BpfInstruction equals(std::uint32_t value, std::uint8_t if_true, std::uint8_t if_false) {
  return BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, if_true, if_false);
}

constexpr BpfInstruction answer(std::uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }

constexpr BpfInstruction skip(std::size_t count) {
  return BPF_STMT(BPF_JMP | BPF_JA, static_cast<std::uint32_t>(count));
}

constexpr BpfInstruction load_architecture = load(offsetof(seccomp_data, arch));
constexpr BpfInstruction load_number = load(offsetof(seccomp_data, nr));
constexpr BpfInstruction load_first_argument = load(offsetof(seccomp_data, args[0]));

bool is_answer(const BpfInstruction& instruction) { return instruction.code == (BPF_RET | BPF_K); }

void append(BpfProgram& program, const BpfProgram& more) {
  program.insert(program.end(), more.begin(), more.end());
}

bool falls_back_to_clone(const SyscallFilter& filter) {
  const SyscallData call = native_call(SYS_clone3);
  const auto is_constant = [&](const BpfProgram& program) {
    const auto run = run_bpf(program, call);
    return run && run->constant;
  };
  return !may_allow(filter.loaded, SYS_clone3) && is_constant(filter.answers) &&
         is_clone_fallback(call, refusal_for(filter, call));
}

// For allowed calls. A filter cannot see clone3's flags, and the C library falls back to clone.
BpfProgram keeping_children_traced() {
  return {
      load_number,
      equals(SYS_clone3, 3, 0),
      equals(SYS_clone, 0, 3),
      load_first_argument,
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_UNTRACED, 0, 1),
      answer(SECCOMP_RET_ERRNO | ENOSYS),
      answer(SECCOMP_RET_ALLOW),
  };
}

}  // namespace

SyscallData native_call(long number, SyscallArguments arguments) {
  return {audit_value(host_architecture()), static_cast<SyscallNumber>(number), arguments};
}

bool lets_through(const BpfProgram& filter, const SyscallData& call) {
  const auto run = run_bpf(filter, call);
  return run && (run->result == SECCOMP_RET_ALLOW || run->result == SECCOMP_RET_LOG);
}

bool may_allow(const BpfProgram& filter, long number) {
  const auto run = run_bpf(filter, native_call(number));
  return !run || !run->constant || lets_through(filter, native_call(number));
}

bool loads_filter(const SyscallData& call) {
  const auto operation = static_cast<std::uint32_t>(call.arguments[0]);
  return (call.number == SyscallNumber{SYS_seccomp} && operation == SECCOMP_SET_MODE_FILTER) ||
         (call.number == SyscallNumber{SYS_prctl} && operation == PR_SET_SECCOMP);
}

BpfProgram reporting_filter_loads(const BpfProgram& filter) {
  BpfProgram program{
      load_architecture,
      equals(audit_value(host_architecture()), 0, 8),
      load_number,
      equals(SYS_seccomp, 0, 2),
      load_first_argument,
      equals(SECCOMP_SET_MODE_FILTER, 3, 4),
      equals(SYS_prctl, 0, 3),
      load_first_argument,
      equals(PR_SET_SECCOMP, 0, 1),
      answer(SECCOMP_RET_USER_NOTIF),
  };
  append(program, filter);
  return program;
}

bool is_clone_fallback(const SyscallData& call, const Refusal& refusal) {
  return call.number == SyscallNumber{SYS_clone3} && !refusal.kills &&
         refusal.error_number == ENOSYS;
}

const Refusal& refusal_for(const SyscallFilter& filter, const SyscallData& call) {
  static const Refusal unexplained{.kills = true, .rule = "the bundle has no answer for it"};
  const auto run = run_bpf(filter.answers, call);
  return run && run->result < filter.refusals.size() ? filter.refusals[run->result] : unexplained;
}

const Refusal* kill_rule_of(const SyscallFilter& filter) {
  const auto found = std::ranges::find_if(filter.refusals, &Refusal::kills);
  return found == filter.refusals.end() ? nullptr : &*found;
}

BpfProgram listened_filter(const SyscallFilter& filter, const BpfProgram& front) {
  BpfProgram program = front;
  // If the supervisor answered it, one that was interrupted would be counted as a denial.
  if (falls_back_to_clone(filter)) {
    append(program, {load_architecture, equals(audit_value(host_architecture()), 0, 3), load_number,
                     equals(SYS_clone3, 0, 1), answer(SECCOMP_RET_ERRNO | ENOSYS)});
  }
  append(program, reporting_filter_loads(filter.loaded));
  return program;
}

// Three programs in a row. The bundle's filter jumps to `answers` with a call that it refuses, and
// to the last part with one that it allows. What `answers` does not kill is left to the supervisor.
std::optional<BpfProgram> kill_filter(const SyscallFilter& filter) {
  if (kill_rule_of(filter) == nullptr || may_allow(filter.loaded, SYS_ptrace)) return std::nullopt;
  BpfProgram program = filter.loaded;
  for (std::size_t index = 0; index < program.size(); ++index) {
    BpfInstruction& step = program[index];
    const std::size_t to_answers = program.size() - index - 1;
    if (!is_answer(step) || step.operand == SECCOMP_RET_KILL_PROCESS) continue;
    step = skip(to_answers + (step.operand == SECCOMP_RET_USER_NOTIF ? 0 : filter.answers.size()));
  }
  for (const BpfInstruction& step : filter.answers) {
    const bool kills =
        step.operand >= filter.refusals.size() || filter.refusals[step.operand].kills;
    program.push_back(is_answer(step) ? answer(kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ALLOW)
                                      : step);
  }
  append(program, keeping_children_traced());
  if (program.size() > kernel_instruction_limit) return std::nullopt;
  return program;
}

}  // namespace policyc::sandbox
