// A filter's bytes, decoded and checked by the rules of the kernel's loader.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::compiler::proof {

// A register, one of the scratch slots, a word of the call, or the instruction's own constant.
enum class Place : std::uint8_t { accumulator, index, slot, call_word, constant };

enum class Verb : std::uint8_t {
  copy,  // target = source
  add,   // accumulator = accumulator VERB source
  subtract,
  multiply,
  divide,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  negate,
  jump,
  if_equal,  // accumulator VERB source
  if_greater,
  if_at_least,
  if_any_bit,
  finish,  // with source
};

struct Step {
  Verb verb = Verb::finish;
  Place source = Place::constant;
  Place target = Place::accumulator;
  std::uint32_t constant = 0;  // for a slot or a word of the call, which one
  std::size_t if_true = 0;     // positions in the program; a jump has both the same
  std::size_t if_false = 0;

  [[nodiscard]] bool is_branch() const { return verb >= Verb::if_equal && verb < Verb::finish; }
};

// Every path goes forward, reads only slots that it has written, and ends in `finish`.
using Program = std::vector<Step>;

inline constexpr std::size_t slot_count = 16;

// Fails on whatever the kernel would refuse to load, given its limit on instructions.
Result<Program> decode_program(std::string_view bytes, std::size_t instruction_limit);

}  // namespace policyc::compiler::proof
