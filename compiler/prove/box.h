// Sets of calls that can be reasoned about without a solver.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "runtime/rules/syscalls/bpf.h"

namespace policyc::compiler::proof {

inline constexpr std::uint32_t largest_word = 0xffff'ffff;

// Both ends belong to it, so it is never empty.
struct Interval {
  std::uint32_t first = 0;
  std::uint32_t last = largest_word;

  [[nodiscard]] bool is_single() const { return first == last; }
  bool operator==(const Interval&) const = default;
};

using WordSet = std::vector<Interval>;

inline bool contains(const WordSet& set, std::uint32_t value) {
  return std::any_of(set.begin(), set.end(),
                     [&](Interval part) { return part.first <= value && value <= part.last; });
}

// The kernel's seccomp_data, as the 32-bit words that a filter loads. Low halves come first.
inline constexpr std::size_t word_count = 16;
inline constexpr std::size_t number_index = 0;
inline constexpr std::size_t architecture_index = 1;
inline constexpr std::size_t pointer_index = 2;
constexpr std::size_t argument_index(std::size_t position) { return 4 + (2 * position); }

using CallWords = std::array<std::uint32_t, word_count>;
// Every call whose words each lie in their interval.
using Box = std::array<Interval, word_count>;

constexpr std::uint64_t joined(std::uint32_t low, std::uint32_t high) {
  return (std::uint64_t{high} << 32U) | low;
}

}  // namespace policyc::compiler::proof
