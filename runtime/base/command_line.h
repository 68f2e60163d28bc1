// Commands as tables.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

enum class Arity : std::uint8_t { flag, optional, required, any_number, at_least_one };

struct Option {
  std::string_view name;  // "--out", "-o,--output", or "FILE" for a positional one
  Arity arity;
  std::string_view value_name;  // "DIR"; empty for flags and positional options
  std::string_view help;
  std::vector<std::string> choices{};
};

// Options are looked up by their long name, "--output", or a positional one's, "FILE".
struct Arguments {
  std::map<std::string, std::vector<std::string>, std::less<>> given;
  std::vector<std::string> command;  // the words after "--"

  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> find(std::string_view name) const;
  [[nodiscard]] std::string get(std::string_view name, std::string_view otherwise = "") const;
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view example;
  std::vector<Option> options{};
  int (*run)(const Arguments&) = nullptr;
  bool takes_command = false;      // requires "-- COMMAND…"
  bool has_usual_command = false;  // and so that may be left out
  int usage_status = 2;            // the exit status for wrong usage
  std::vector<Command> subcommands{};
};

// Handles --help, --version and wrong usage, or runs the chosen command. Returns the exit status.
int run_command_line(const Command& program, int argc, const char* const* argv);

}  // namespace policyc
