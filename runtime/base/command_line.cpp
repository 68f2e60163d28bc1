#include "runtime/base/command_line.h"

#include <algorithm>
#include <span>

#include "runtime/base/completion.h"
#include "runtime/base/console.h"
#include "runtime/base/options.h"

namespace policyc {
namespace {

int wrong_usage(const Command& command, const std::string& name, std::string_view message) {
  print_error(name, message);
  print_err(fmt::format("Run `{} --help` for its options and an example.\n", name));
  return command.usage_status;
}

int parse_and_run(const Command& command, const std::string& name, std::span<std::string> words) {
  if (!command.subcommands.empty() && !words.empty() && !words[0].starts_with('-')) {
    const auto inner = std::ranges::find(command.subcommands, words[0], &Command::name);
    if (inner != command.subcommands.end()) {
      return parse_and_run(*inner, name + " " + words[0], words.subspan(1));
    }
    return wrong_usage(command, name, fmt::format("there is no command `{}`", words[0]));
  }

  const auto parsed = parse_options(command, words);
  if (!parsed) return wrong_usage(command, name, parsed.error().message);
  const Arguments& arguments = *parsed;
  if (arguments.has("--help") || arguments.has("--version")) {
    print_out(arguments.has("--help") ? help_text(command, name) : "policyc " POLICYC_VERSION "\n");
    return 0;
  }
  if (command.run == nullptr) return wrong_usage(command, name, "name a command first");
  if (command.takes_command && arguments.command.empty()) {
    return wrong_usage(command, name, "give the job's command after `--`");
  }
  return command.run(arguments);
}

}  // namespace

bool Arguments::has(std::string_view name) const { return given.contains(name); }

std::optional<std::string> Arguments::find(std::string_view name) const {
  const auto found = given.find(name);
  if (found == given.end() || found->second.empty()) return std::nullopt;
  return found->second.back();
}

std::string Arguments::get(std::string_view name, std::string_view otherwise) const {
  return find(name).value_or(std::string(otherwise));
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  const auto found = given.find(name);
  return found == given.end() ? std::vector<std::string>{} : found->second;
}

int run_command_line(const Command& program, int argc, const char* const* argv) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  Command whole = program;
  whole.subcommands.push_back(completion_command(program.name));
  if (!words.empty() && words[0] == completion_request) {
    for (const std::string& word : completions(whole, std::span(words).subspan(1)))
      print_out(word + "\n");
    return 0;
  }
  const int status = parse_and_run(whole, std::string(program.name), words);
  if (status != 0 || output_is_complete()) return status;
  print_error(program.name, "cannot write to standard output");
  return 2;
}

}  // namespace policyc
