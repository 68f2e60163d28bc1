// Follows a program for a whole box of calls at once, while it only compares words with constants.
#pragma once

#include <optional>
#include <vector>

#include "compiler/prove/box.h"
#include "compiler/prove/program.h"

namespace policyc::compiler::proof {

// Every call in `box` arrives at `position`, having touched no register but the accumulator.
struct Path {
  Box box{};
  std::size_t position = 0;
  std::optional<std::size_t> loaded_word{};  // what the accumulator holds; otherwise zero
};

// Goes on for as long as all the calls go the same way.
Path follow(const Program& program, Path path);

// Divides the box at every comparison, so that each of its calls is on exactly one of the paths.
// Gives nothing if there would be too many.
std::optional<std::vector<Path>> divide(const Program& program, const Path& start);

}  // namespace policyc::compiler::proof
