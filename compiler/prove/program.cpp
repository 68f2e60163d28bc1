// The checks are those of bpf_check_classic and seccomp_check_filter in Linux.
#include "compiler/prove/program.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace policyc::compiler::proof {
namespace {

struct Form {
  unsigned code;
  Verb verb;
  Place source = Place::constant;
  Place target = Place::accumulator;
};

// Every instruction that seccomp allows.
constexpr auto forms = std::to_array<Form>({
    {BPF_LD | BPF_W | BPF_ABS, Verb::copy, Place::call_word},
    {BPF_LD | BPF_W | BPF_LEN, Verb::copy},
    {BPF_LD | BPF_IMM, Verb::copy},
    {BPF_LD | BPF_MEM, Verb::copy, Place::slot},
    {BPF_LDX | BPF_W | BPF_LEN, Verb::copy, Place::constant, Place::index},
    {BPF_LDX | BPF_IMM, Verb::copy, Place::constant, Place::index},
    {BPF_LDX | BPF_MEM, Verb::copy, Place::slot, Place::index},
    {BPF_ST, Verb::copy, Place::accumulator, Place::slot},
    {BPF_STX, Verb::copy, Place::index, Place::slot},
    {BPF_MISC | BPF_TAX, Verb::copy, Place::accumulator, Place::index},
    {BPF_MISC | BPF_TXA, Verb::copy, Place::index},
    {BPF_ALU | BPF_ADD, Verb::add},
    {BPF_ALU | BPF_ADD | BPF_X, Verb::add, Place::index},
    {BPF_ALU | BPF_SUB, Verb::subtract},
    {BPF_ALU | BPF_SUB | BPF_X, Verb::subtract, Place::index},
    {BPF_ALU | BPF_MUL, Verb::multiply},
    {BPF_ALU | BPF_MUL | BPF_X, Verb::multiply, Place::index},
    {BPF_ALU | BPF_DIV, Verb::divide},
    {BPF_ALU | BPF_DIV | BPF_X, Verb::divide, Place::index},
    {BPF_ALU | BPF_AND, Verb::bit_and},
    {BPF_ALU | BPF_AND | BPF_X, Verb::bit_and, Place::index},
    {BPF_ALU | BPF_OR, Verb::bit_or},
    {BPF_ALU | BPF_OR | BPF_X, Verb::bit_or, Place::index},
    {BPF_ALU | BPF_XOR, Verb::bit_xor},
    {BPF_ALU | BPF_XOR | BPF_X, Verb::bit_xor, Place::index},
    {BPF_ALU | BPF_LSH, Verb::shift_left},
    {BPF_ALU | BPF_LSH | BPF_X, Verb::shift_left, Place::index},
    {BPF_ALU | BPF_RSH, Verb::shift_right},
    {BPF_ALU | BPF_RSH | BPF_X, Verb::shift_right, Place::index},
    {BPF_ALU | BPF_NEG, Verb::negate},
    {BPF_JMP | BPF_JA, Verb::jump},
    {BPF_JMP | BPF_JEQ, Verb::if_equal},
    {BPF_JMP | BPF_JEQ | BPF_X, Verb::if_equal, Place::index},
    {BPF_JMP | BPF_JGT, Verb::if_greater},
    {BPF_JMP | BPF_JGT | BPF_X, Verb::if_greater, Place::index},
    {BPF_JMP | BPF_JGE, Verb::if_at_least},
    {BPF_JMP | BPF_JGE | BPF_X, Verb::if_at_least, Place::index},
    {BPF_JMP | BPF_JSET, Verb::if_any_bit},
    {BPF_JMP | BPF_JSET | BPF_X, Verb::if_any_bit, Place::index},
    {BPF_RET | BPF_K, Verb::finish},
    {BPF_RET | BPF_A, Verb::finish, Place::accumulator},
});

Result<> check_constant(const Step& step) {
  const std::uint32_t constant = step.constant;
  if (step.source == Place::call_word && (constant % 4 != 0 || constant >= sizeof(seccomp_data))) {
    return fail("loads from offset {}, where no word of a call starts", constant);
  }
  if ((step.source == Place::slot || step.target == Place::slot) && constant >= slot_count) {
    return fail("uses scratch slot {}, and there are {}", constant, slot_count);
  }
  if (step.source != Place::constant) return {};
  if (step.verb == Verb::divide && constant == 0) return fail("divides by zero");
  if ((step.verb == Verb::shift_left || step.verb == Verb::shift_right) && constant >= 32) {
    return fail("shifts by {} bits", constant);
  }
  return {};
}

Result<Step> decode_step(const sock_filter& raw, std::size_t position, std::size_t count) {
  const auto* form = std::find_if(forms.begin(), forms.end(),
                                  [&](const Form& known) { return known.code == raw.code; });
  if (form == forms.end()) return fail("has the code {:#x}, which seccomp forbids", raw.code);
  Step step{form->verb, form->source, form->target, raw.k, position + 1, position + 1};
  TRY(check_constant(step));
  if (step.source == Place::call_word) step.constant /= 4;
  if (step.verb == Verb::copy && BPF_CLASS(raw.code) <= BPF_LDX && BPF_MODE(raw.code) == BPF_LEN) {
    step.constant = sizeof(seccomp_data);
  }
  if (step.verb == Verb::jump || step.is_branch()) {
    step.if_true += step.is_branch() ? raw.jt : raw.k;
    step.if_false += step.is_branch() ? raw.jf : raw.k;
  }
  if (step.verb != Verb::finish && std::max(step.if_true, step.if_false) >= count) {
    return fail("leads past the end");
  }
  return step;
}

// Like the kernel, this lets a return "fall through", which refuses a few harmless programs.
Result<> check_slots(const Program& program) {
  std::vector<std::uint32_t> written(program.size() + 1, ~0U);
  written[0] = 0;
  for (std::size_t position = 0; position < program.size(); ++position) {
    const Step& step = program[position];
    std::uint32_t slots = written[position];
    if (step.source == Place::slot && (slots & (1U << step.constant)) == 0) {
      return fail("instruction {} may read scratch slot {} before it is written", position,
                  step.constant);
    }
    if (step.target == Place::slot) slots |= 1U << step.constant;
    written[step.if_true] &= slots;
    written[step.if_false] &= slots;
  }
  return {};
}

}  // namespace

Result<Program> decode_program(std::string_view bytes, std::size_t instruction_limit) {
  const std::size_t count = bytes.size() / sizeof(sock_filter);
  if (count == 0 || bytes.size() % sizeof(sock_filter) != 0) {
    return fail("a filter is one or more instructions of 8 bytes, but this has {} bytes",
                bytes.size());
  }
  if (count > instruction_limit) {
    return fail("it has {} instructions, and the limit is {}", count, instruction_limit);
  }
  Program program;
  for (std::size_t position = 0; position < count; ++position) {
    sock_filter raw{};
    std::memcpy(&raw, &bytes[position * sizeof raw], sizeof raw);
    const Result<Step> step = decode_step(raw, position, count);
    if (!step) return fail("instruction {} {}", position, step.error().message);
    program.push_back(*step);
  }
  TRY(check_slots(program));
  return program;
}

}  // namespace policyc::compiler::proof
