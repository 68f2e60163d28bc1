#include "runtime/support/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <span>

#include "runtime/support/completion.h"
#include "runtime/support/console.h"
#include "runtime/support/result.h"

namespace policyc {
namespace {

std::string long_name(const Option& option) {
  return std::string(option.name.substr(option.name.rfind(',') + 1));
}

void declare(CLI::App& app, const Option& option) {
  const std::string name(option.name);
  const std::string help(option.help);
  if (option.arity == Arity::flag) {
    app.add_flag(name, help)->disable_flag_override();
    return;
  }
  CLI::Option* declared = app.add_option(name, CLI::callback_t{}, help);
  declared->type_name(std::string(option.value_name));
  declared->required(option.arity == Arity::required || option.arity == Arity::at_least_one);
  if (option.arity == Arity::any_number || option.arity == Arity::at_least_one) {
    declared->take_all();
    if (!name.starts_with('-')) declared->expected(1, -1)->allow_extra_args();
  }
  if (!option.choices.empty()) declared->check(CLI::IsMember(option.choices));
}

void declare(CLI::App& app, const Command& command) {
  app.set_version_flag("--version", "policyc " POLICYC_VERSION);
  const std::string_view tail = command.takes_command ? "The job's command follows `--`.\n\n" : "";
  app.footer(fmt::format("{}Example:\n  {}", tail, command.example));
  for (const Option& option : command.options) declare(app, option);
  // Only listed: the chosen one was found before CLI11 was asked.
  for (const Command& inner : command.subcommands) {
    app.add_subcommand(std::string(inner.name), std::string(inner.summary));
  }
}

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

  Arguments arguments;
  const auto options_end = command.takes_command ? std::ranges::find(words, "--") : words.end();
  if (options_end != words.end()) arguments.command.assign(options_end + 1, words.end());

  CLI::App app(std::string(command.summary), name);
  declare(app, command);
  try {
    // CLI11 takes the words last first.
    app.parse(std::vector<std::string>(std::reverse_iterator(options_end), words.rend()));
  } catch (const CLI::CallForHelp&) {
    print_out(app.help());
    return 0;
  } catch (const CLI::CallForVersion& version) {
    print_out(fmt::format("{}\n", version.what()));
    return 0;
  } catch (const CLI::ParseError& error) {
    return wrong_usage(command, name, error.what());
  }
  if (command.run == nullptr) return wrong_usage(command, name, "name a command first");
  if (command.takes_command && arguments.command.empty()) {
    return wrong_usage(command, name, "give the job's command after `--`");
  }

  for (const Option& option : command.options) {
    const CLI::Option* parsed = app.get_option(long_name(option));
    if (parsed->count() > 0) arguments.given[long_name(option)] = parsed->results();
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
