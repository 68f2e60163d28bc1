#include <linux/filter.h>
#include <linux/seccomp.h>

#include <optional>
#include <vector>

#include "compiler/backend/seccomp/graph.h"
#include "compiler/backend/seccomp/seccomp.h"
#include "compiler/model/evaluate.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

constexpr std::uint16_t load_code = BPF_LD | BPF_W | BPF_ABS;
constexpr std::uint16_t mask_code = BPF_ALU | BPF_AND | BPF_K;
constexpr std::uint16_t goto_code = BPF_JMP | BPF_JA;
constexpr std::uint16_t return_code = BPF_RET | BPF_K;

struct Name {
  std::uint32_t value;
  std::string_view text;
};
constexpr Name comparisons[] = {{BPF_JMP | BPF_JEQ | BPF_K, "=="},
                                {BPF_JMP | BPF_JGE | BPF_K, ">="},
                                {BPF_JMP | BPF_JGT | BPF_K, ">"},
                                {BPF_JMP | BPF_JSET | BPF_K, "&"}};
constexpr Name results[] = {{SECCOMP_RET_ALLOW, "allow"},
                            {SECCOMP_RET_LOG, "log"},
                            {SECCOMP_RET_USER_NOTIF, "notify"},
                            {SECCOMP_RET_KILL_PROCESS, "kill"}};

std::optional<std::string_view> look_up(std::span<const Name> names, std::uint32_t value) {
  for (const Name& name : names) {
    if (name.value == value) return name.text;
  }
  return std::nullopt;
}

std::string word_text(std::uint32_t offset) {
  if (offset == number_word.offset) return "number";
  if (offset == architecture_word.offset) return "architecture";
  if (offset < first_argument_offset) return fmt::format("[{}]", offset);
  return fmt::format("arg{}.{}", (offset - first_argument_offset) / 8,
                     offset % 8 == 0 ? "low" : "high");
}

std::string result_text(std::uint32_t result) {
  if (const auto name = look_up(results, result)) return std::string(*name);
  const std::string_view error = error_name(result ^ SECCOMP_RET_ERRNO);
  return error.empty() ? fmt::format("{:#x}", result) : std::string(error);
}

// The offset of the word in the accumulator, if known.
using Loaded = std::optional<std::uint32_t>;

std::string operand_text(std::uint32_t operand, Loaded loaded, Architecture architecture) {
  if (loaded == architecture_word.offset && operand == audit_value(architecture)) {
    return std::string(to_string(architecture));
  }
  if (loaded != number_word.offset) return fmt::format("{:#x}", operand);
  const SyscallNumber number{operand};
  if (const Syscall* call = find_syscall(architecture, number)) {
    return fmt::format("{} ({})", operand, call->name);
  }
  if (number == first_x32_number) return fmt::format("{:#x} (x32)", operand);
  return fmt::format("{}", static_cast<std::int32_t>(operand));
}

std::vector<std::size_t> successors(const BpfInstruction& instruction, std::size_t index) {
  if (BPF_CLASS(instruction.code) == BPF_RET) return {};
  if (BPF_CLASS(instruction.code) != BPF_JMP) return {index + 1};
  if (instruction.code == goto_code) return {index + 1 + instruction.operand};
  return {index + 1 + instruction.if_true, index + 1 + instruction.if_false};
}

// What the accumulator holds before each instruction, where all paths agree.
std::vector<Loaded> trace_loads(const BpfProgram& program) {
  std::vector<Loaded> before(program.size());
  std::vector<bool> reached(program.size());
  for (std::size_t index = 0; index < program.size(); ++index) {
    const BpfInstruction& instruction = program[index];
    Loaded after = BPF_CLASS(instruction.code) == BPF_JMP ? before[index] : std::nullopt;
    if (instruction.code == load_code) after = instruction.operand;
    for (const std::size_t next : successors(instruction, index)) {
      if (next >= program.size()) continue;
      before[next] = !reached[next] || before[next] == after ? after : std::nullopt;
      reached[next] = true;
    }
  }
  return before;
}

// A jump to a return is shown as what it returns.
std::string target_text(const BpfProgram& program, std::size_t target) {
  if (target >= program.size() || program[target].code != return_code) {
    return fmt::format("{}", target);
  }
  return fmt::format("{} ({})", target, result_text(program[target].operand));
}

std::string instruction_text(const BpfProgram& program, std::size_t index, Loaded loaded,
                             Architecture architecture) {
  const auto& [code, if_true, if_false, operand] = program[index];
  if (code == load_code) return "load " + word_text(operand);
  if (code == mask_code) return fmt::format("and {:#x}", operand);
  if (code == goto_code) return "goto " + target_text(program, index + 1 + operand);
  if (code == return_code) return "return " + result_text(operand);
  if (const auto comparison = look_up(comparisons, code)) {
    return fmt::format(
        "if {} {} then {} else {}", *comparison, operand_text(operand, loaded, architecture),
        target_text(program, index + 1 + if_true), target_text(program, index + 1 + if_false));
  }
  return fmt::format("code {:#x} {} {} {:#x}", code, if_true, if_false, operand);
}

}  // namespace

std::string disassemble(const BpfProgram& program, Architecture architecture) {
  const std::vector<Loaded> loads = trace_loads(program);
  std::string text;
  for (std::size_t index = 0; index < program.size(); ++index) {
    text += fmt::format("{:4}  {}\n", index,
                        instruction_text(program, index, loads[index], architecture));
  }
  return text;
}

}  // namespace policyc::compiler
