// What a policy's `session` block allows.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/units.h"

namespace policyc {

enum class Interpreter : std::uint8_t { none, python, node };

// Holds the runtime's own program, which carries out a session's steps from inside the sandbox.
inline constexpr std::string_view session_folder = "/in/.session";

struct SessionRule {
  std::string purpose{};
  std::uint64_t steps = 0;  // commands and cells
  Duration step_time{};
  Duration idle{};
  Size upload{};
  Size download{};
  std::vector<std::uint32_t> ports{};
  std::uint64_t exports = 0;
  bool terminal = false;
  bool sets_any_variable = false;
  std::vector<std::string> variables{};
  Interpreter interpreter = Interpreter::none;
  std::vector<std::string> preload{};
  std::map<std::string, std::uint64_t> require{};  // who signs each step
  std::string rule{};
  bool operator==(const SessionRule&) const = default;
};

// The first word of its command.
constexpr std::string_view program_of(Interpreter interpreter) {
  return interpreter == Interpreter::python ? "python3" : "node";
}

std::string_view to_string(Interpreter interpreter);

}  // namespace policyc
