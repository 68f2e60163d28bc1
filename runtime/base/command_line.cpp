// Chooses a command from the tables and runs it, or completes a word for a shell. A shell's script
// only asks the program, so completion follows the tables too.
#include "runtime/base/command_line.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "runtime/base/console.h"
#include "runtime/base/options.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

// The first word by which a script asks: `policyc __complete WORD… PARTIAL`.
constexpr std::string_view completion_request = "__complete";

constexpr std::string_view bash_script = R"(_{0}() {{
  mapfile -t COMPREPLY < <("$1" {1} "${{COMP_WORDS[@]:1:COMP_CWORD-1}}" "$2" 2>/dev/null)
}}
complete -o default -F _{0} {0}
)";

constexpr std::string_view zsh_script = R"script(#compdef {0}
_{0}() {{
  local -a found=(${{(f)"$(${{~words[1]}} {1} "${{(@)words[2,CURRENT]}}" 2>/dev/null)"}})
  if (($#found)); then compadd -a found; else compset -P '*='; _files; fi
}}
if [[ $funcstack[1] == _{0} ]]; then _{0}; else compdef _{0} {0}; fi
)script";

constexpr std::string_view fish_script = R"(function __{0}_complete
  set -l words (commandline -opc)
  set -l partial (commandline -ct)
  $words[1] {1} $words[2..] "$partial" 2>/dev/null | string match -r '.+'
  or __fish_complete_path "$partial"
end
complete -c {0} -f -a '(__{0}_complete)'
)";

std::string_view program_name;

int print_script(const Arguments& arguments) {
  const std::string shell = arguments.get("SHELL");
  const std::string_view script = shell == "bash"  ? bash_script
                                  : shell == "zsh" ? zsh_script
                                                   : fish_script;
  print_out(fmt::format(fmt::runtime(script), program_name, completion_request));
  return 0;
}

const Option* option_named(const Command& command, std::string_view word) {
  const auto found = std::ranges::find_if(command.options, [&](const Option& option) {
    return word.starts_with('-') && std::ranges::count(split(option.name, ','), word) > 0;
  });
  return found == command.options.end() ? nullptr : &*found;
}

std::vector<std::string> candidates(const Command& command, std::span<const std::string> before,
                                    bool wants_option) {
  if (!before.empty()) {
    const auto inner = std::ranges::find(command.subcommands, before[0], &Command::name);
    if (inner != command.subcommands.end())
      return candidates(*inner, before.subspan(1), wants_option);
  }
  std::size_t positionals = 0;
  for (std::size_t index = 0; index < before.size(); ++index) {
    if (before[index] == "--") return {};
    if (!before[index].starts_with('-')) ++positionals;
    const Option* option = option_named(command, before[index]);
    if (option == nullptr || option->arity == Arity::flag) continue;
    // Bash splits "--format=json" into three words.
    if (index + 1 < before.size() && before[index + 1] == "=") ++index;
    if (++index == before.size()) return option->choices;
  }
  std::vector<std::string> found;
  if (wants_option) found.emplace_back("--help");
  for (const Command& inner : command.subcommands) {
    if (before.empty()) found.emplace_back(inner.name);
  }
  for (const Option& option : command.options) {
    if (option.name.starts_with('-')) {
      if (wants_option) found.emplace_back(split(option.name, ',').back());
    } else if (positionals-- == 0) {
      found.insert(found.end(), option.choices.begin(), option.choices.end());
    }
  }
  return found;
}

// What the last of `words` may become. With none, the shell offers files.
std::vector<std::string> completions(const Command& program, std::span<const std::string> words) {
  if (words.empty()) return {};
  const std::string& partial = words.back();
  auto found = candidates(program, words.first(words.size() - 1), partial.starts_with('-'));
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(partial); });
  return found;
}

// `completion SHELL`, for the program of that name.
Command completion_command(std::string_view program) {
  program_name = program;
  static const std::string example =
      fmt::format("{0} completion bash > ~/.local/share/bash-completion/completions/{0}", program);
  return {.name = "completion",
          .summary = "Print the script that completes this command in a shell",
          .example = example,
          .options = {{"SHELL", Arity::required, "", "The shell", {"bash", "zsh", "fish"}}},
          .run = print_script};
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

  const auto parsed = parse_options(command, words);
  if (!parsed) return wrong_usage(command, name, parsed.error().message);
  const Arguments& arguments = *parsed;
  if (arguments.has("--help") || arguments.has("--version")) {
    print_out(arguments.has("--help") ? help_text(command, name) : "policyc " POLICYC_VERSION "\n");
    return 0;
  }
  if (command.run == nullptr) return wrong_usage(command, name, "name a command first");
  if (command.takes_command && !command.has_usual_command && arguments.command.empty()) {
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
