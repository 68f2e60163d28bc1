#include "runtime/rules/syscalls/bpf.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include <bit>
#include <cstring>

namespace policyc {
namespace {

static_assert(std::endian::native == std::endian::little);
static_assert(sizeof(BpfInstruction) == sizeof(sock_filter));

using DataWords = std::array<std::uint32_t, sizeof(seccomp_data) / 4>;

DataWords words_of(const SyscallData& call) {
  seccomp_data data{
      static_cast<int>(call.number), call.audit_architecture, call.instruction_pointer, {}};
  std::memcpy(data.args, call.arguments.data(), sizeof data.args);
  return std::bit_cast<DataWords>(data);
}

std::optional<std::uint32_t> calculate(int operation, std::uint32_t left, std::uint32_t right) {
  switch (operation) {
    case BPF_ADD:
      return left + right;
    case BPF_SUB:
      return left - right;
    case BPF_MUL:
      return left * right;
    case BPF_DIV:
      return right == 0 ? std::nullopt : std::optional(left / right);
    case BPF_AND:
      return left & right;
    case BPF_OR:
      return left | right;
    case BPF_XOR:
      return left ^ right;
    case BPF_LSH:
      return left << (right & 31);
    case BPF_RSH:
      return left >> (right & 31);
    case BPF_NEG:
      return 0 - left;
    default:
      return std::nullopt;
  }
}

std::optional<bool> compare(int operation, std::uint32_t left, std::uint32_t right) {
  switch (operation) {
    case BPF_JEQ:
      return left == right;
    case BPF_JGE:
      return left >= right;
    case BPF_JGT:
      return left > right;
    case BPF_JSET:
      return (left & right) != 0;
    default:
      return std::nullopt;
  }
}

// The instructions that the kernel's seccomp_is_const_allow follows.
bool is_cacheable(const BpfInstruction& instruction) {
  if (instruction.code == (BPF_LD | BPF_W | BPF_ABS)) {
    return instruction.operand < offsetof(seccomp_data, instruction_pointer);
  }
  return instruction.code == (BPF_RET | BPF_K) || instruction.code == (BPF_ALU | BPF_AND | BPF_K) ||
         (BPF_CLASS(instruction.code) == BPF_JMP && BPF_SRC(instruction.code) == BPF_K);
}

struct Machine {
  DataWords data;
  std::uint32_t accumulator = 0;
  std::uint32_t index = 0;
  std::array<std::uint32_t, BPF_MEMWORDS> memory{};

  // Loads, stores and register copies. False for any other instruction.
  bool move(int code, std::uint32_t operand) {
    std::uint32_t& loaded = BPF_CLASS(code) == BPF_LDX ? index : accumulator;
    const auto copy = [](std::uint32_t& target, std::uint32_t value) {
      target = value;
      return true;
    };
    switch (code) {
      case BPF_LD | BPF_W | BPF_ABS:
        return operand % 4 == 0 && operand / 4 < data.size() && copy(loaded, data[operand / 4]);
      case BPF_LD | BPF_W | BPF_LEN:
      case BPF_LDX | BPF_W | BPF_LEN:
        return copy(loaded, sizeof(seccomp_data));
      case BPF_LD | BPF_IMM:
      case BPF_LDX | BPF_IMM:
        return copy(loaded, operand);
      case BPF_LD | BPF_MEM:
      case BPF_LDX | BPF_MEM:
        return operand < memory.size() && copy(loaded, memory[operand]);
      case BPF_ST:
        return operand < memory.size() && copy(memory[operand], accumulator);
      case BPF_STX:
        return operand < memory.size() && copy(memory[operand], index);
      case BPF_MISC | BPF_TAX:
        return copy(index, accumulator);
      case BPF_MISC | BPF_TXA:
        return copy(accumulator, index);
      default:
        return false;
    }
  }

  // How many instructions to skip, or nothing for an instruction that seccomp forbids.
  std::optional<std::size_t> step(const BpfInstruction& instruction) {
    const int code = instruction.code;
    const std::uint32_t right = BPF_SRC(code) == BPF_X ? index : instruction.operand;
    if (code > 0xff || code == (BPF_ALU | BPF_NEG | BPF_X)) return std::nullopt;
    if (code == (BPF_JMP | BPF_JA)) return instruction.operand;
    if (BPF_CLASS(code) == BPF_JMP) {
      const auto holds = compare(BPF_OP(code), accumulator, right);
      if (!holds) return std::nullopt;
      return *holds ? instruction.if_true : instruction.if_false;
    }
    if (BPF_CLASS(code) == BPF_ALU) {
      const auto value = calculate(BPF_OP(code), accumulator, right);
      if (!value) return std::nullopt;
      accumulator = *value;
      return 0;
    }
    return move(code, instruction.operand) ? std::optional<std::size_t>(0) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::uint32_t> returned(const BpfInstruction& instruction) const {
    if (instruction.code == (BPF_RET | BPF_K)) return instruction.operand;
    if (instruction.code == (BPF_RET | BPF_A)) return accumulator;
    // Dividing by zero ends a classic program with the result 0.
    if (instruction.code == (BPF_ALU | BPF_DIV | BPF_X) && index == 0) return 0;
    return std::nullopt;
  }
};

}  // namespace

std::string_view to_string(Architecture architecture) {
  return architecture == Architecture::x86_64 ? "x86_64" : "aarch64";
}

std::optional<Architecture> find_architecture(std::string_view name) {
  for (const Architecture architecture : all_architectures) {
    if (to_string(architecture) == name) return architecture;
  }
  return std::nullopt;
}

Architecture host_architecture() {
#if defined(__x86_64__)
  return Architecture::x86_64;
#elif defined(__aarch64__)
  return Architecture::aarch64;
#else
#error "policyc runs on x86_64 and aarch64"
#endif
}

std::uint32_t audit_value(Architecture architecture) {
  return architecture == Architecture::x86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64;
}

Result<BpfRun> run_bpf(const BpfProgram& program, const SyscallData& call) {
  Machine machine{words_of(call)};
  BpfRun run;
  for (std::size_t position = 0; position < program.size(); ++position) {
    const BpfInstruction& instruction = program[position];
    ++run.executed;
    run.constant = run.constant && is_cacheable(instruction);
    if (const auto result = machine.returned(instruction)) {
      run.result = *result;
      return run;
    }
    const auto skipped = machine.step(instruction);
    if (!skipped) return fail("seccomp does not allow instruction {} of the filter", position);
    position += *skipped;
  }
  return fail("the filter runs off its end");
}

std::string encode_bpf(const BpfProgram& program) {
  return {reinterpret_cast<const char*>(program.data()), program.size() * sizeof(BpfInstruction)};
}

Result<BpfProgram> decode_bpf(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(BpfInstruction) != 0) {
    return fail("a filter is one or more instructions of 8 bytes, but this has {} bytes",
                bytes.size());
  }
  BpfProgram program(bytes.size() / sizeof(BpfInstruction));
  bytes.copy(reinterpret_cast<char*>(program.data()), bytes.size());
  return program;
}

}  // namespace policyc
