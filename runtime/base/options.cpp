// CLI11 finds the named options and their values. The words that it leaves over go to the
// positional options, and then all is checked against the table. Messages and help are written
// here, so they do not change with CLI11's version.
#include "runtime/base/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>
#include <utility>

#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t help_column = 30;

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options{
      {"-h,--help", Arity::flag, "", "Print this help message and exit"},
      {"--version", Arity::flag, "", "Display program version information and exit"}};
  options.insert(options.end(), command.options.begin(), command.options.end());
  return options;
}

std::string long_name(const Option& option) {
  return std::string(option.name.substr(option.name.rfind(',') + 1));
}

bool is_positional(const Option& option) { return !option.name.starts_with('-'); }

bool is_required(const Option& option) {
  return option.arity == Arity::required || option.arity == Arity::at_least_one;
}

bool repeats(const Option& option) {
  return option.arity == Arity::any_number || option.arity == Arity::at_least_one;
}

// A lone dash and a negative number are values.
bool looks_like_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && (word[1] < '0' || word[1] > '9');
}

// Words that no named option took, in their order. The first "--" among them ends the options.
using Leftovers = std::vector<std::string>;

class NamedOptions {
 public:
  NamedOptions(const std::vector<Option>& options, std::span<const std::string> words,
               Arguments& arguments)
      : words_(words), unread_(words.rbegin(), words.rend()), arguments_(arguments) {
    app_.set_help_flag();
    app_.allow_extras();
    for (const Option& option : options) {
      if (is_positional(option)) continue;
      // One for each spelling, since a message repeats the one that was typed.
      for (const std::string_view spelling : split(option.name, ',')) add(option, spelling);
    }
  }

  Result<Leftovers> parse() {
    try {
      app_.parse(unread_);
    } catch (const CLI::ArgumentMismatch&) {
      TRY(result_);
      // The last word is an option that has no value.
      const std::string spelling = words_.back().substr(0, words_.back().find('='));
      return lacks_value(*by_spelling_.at(spelling), spelling);
    } catch (const CLI::ParseError& error) {
      return fail("{}", error.what());
    }
    TRY(result_);
    return app_.remaining();
  }

 private:
  void add(const Option& option, std::string_view spelling) {
    by_spelling_[spelling] = &option;
    const auto on_read = [this, &option, spelling](const CLI::results_t& values) {
      if (result_) result_ = take(option, std::string(spelling), values.back());
      return true;
    };
    app_.add_option(std::string(spelling), CLI::callback_t(on_read))
        ->expected(option.arity == Arity::flag ? 0 : 1)
        ->trigger_on_parse();
  }

  // CLI11 has just read the option, and its value if it takes one.
  Result<> take(const Option& option, const std::string& spelling, const std::string& value) {
    const auto read = words_.first(words_.size() - unread_.size());
    const bool is_flag = option.arity == Arity::flag;
    if (is_flag && read.back() != spelling && read.back() != long_name(option) + "=true")
      return fail("{} takes no value", spelling);
    // `--name=` is most often an unset variable, and CLI11 would give it the next word.
    if (!is_flag && value == read.back() && read[read.size() - 2] == spelling + "=")
      return lacks_value(option, spelling);
    arguments_.given[long_name(option)].push_back(is_flag ? "true" : value);
    return {};
  }

  static Failure lacks_value(const Option& option, std::string_view spelling) {
    return fail("{} needs its {}", spelling, option.value_name);
  }

  CLI::App app_;
  std::span<const std::string> words_;
  std::vector<std::string> unread_;  // CLI11 takes each word from the back
  std::map<std::string_view, const Option*> by_spelling_;
  Arguments& arguments_;
  Result<> result_;  // the first mistake
};

// Gives the words that have no place. CLI11 would read a file's name such as `[a,b]` as a list.
std::vector<std::string> place_positionals(const std::vector<Option>& options,
                                           const Leftovers& words, Arguments& arguments) {
  std::vector<std::string> unexpected;
  bool options_have_ended = false;
  for (const std::string& word : words) {
    if (word == "--" && !std::exchange(options_have_ended, true)) continue;
    const auto option = std::ranges::find_if(options, [&](const Option& candidate) {
      return is_positional(candidate) && (repeats(candidate) || !arguments.has(candidate.name));
    });
    const bool fits = option != options.end() && (options_have_ended || !looks_like_option(word));
    (fits ? arguments.given[long_name(*option)] : unexpected).push_back(word);
  }
  return unexpected;
}

Result<> check_values(const Option& option, const Arguments& arguments) {
  const std::string name = long_name(option);
  const std::vector<std::string> values = arguments.all(name);
  if (values.empty() && is_required(option)) return fail("{} is required", name);
  if (values.size() > 1 && option.arity != Arity::flag && !repeats(option))
    return fail("{} may be given only once", name);
  for (const std::string& value : values) {
    if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0)
      return fail("{}: {} not in {{{}}}", name, value, join(option.choices, ","));
  }
  return {};
}

std::string help_row(std::string_view label, std::string_view help) {
  std::string row = fmt::format("  {}", label);
  row += row.size() < help_column ? std::string(help_column - row.size(), ' ')
                                  : "\n" + std::string(help_column, ' ');
  return row.append(help) + "\n";
}

std::string help_row(const Option& option) {
  std::string type(option.value_name);
  if (!option.choices.empty()) type += ":{" + join(option.choices, ",") + "}";
  return help_row(fmt::format("{}{}{}{}{}", option.name, type.empty() ? "" : " ", type,
                              is_positional(option) && repeats(option) ? " ..." : "",
                              is_required(option) ? " REQUIRED" : ""),
                  option.help);
}

std::string section(std::string_view title, std::string_view rows) {
  return rows.empty() ? "" : fmt::format("{}:\n{}\n", title, rows);
}

}  // namespace

Result<Arguments> parse_options(const Command& command, std::span<const std::string> words) {
  Arguments arguments;
  if (command.takes_command) {
    const auto dashes = std::ranges::find(words, "--");
    if (dashes != words.end()) arguments.command.assign(dashes + 1, words.end());
    words = {words.begin(), dashes};
  }
  const std::vector<Option> options = options_of(command);
  const Leftovers leftovers = TRY(NamedOptions(options, words, arguments).parse());
  const std::vector<std::string> unexpected = place_positionals(options, leftovers, arguments);

  if (arguments.has("--help") || arguments.has("--version")) return arguments;
  for (const Option& option : options) TRY(check_values(option, arguments));
  if (unexpected.empty()) return arguments;
  return fail("The following {} not expected: {}",
              unexpected.size() == 1 ? "argument was" : "arguments were", join(unexpected, " "));
}

std::string help_text(const Command& command, std::string_view name) {
  std::string usage = fmt::format("{} [OPTIONS]", name);
  std::string positionals;
  std::string named;
  for (const Option& option : options_of(command)) {
    (is_positional(option) ? positionals : named) += help_row(option);
    if (!is_positional(option)) continue;
    const std::string word = long_name(option) + (repeats(option) ? "..." : "");
    usage += is_required(option) ? fmt::format(" {}", word) : fmt::format(" [{}]", word);
  }
  std::string commands;
  for (const Command& inner : command.subcommands) commands += help_row(inner.name, inner.summary);
  if (!commands.empty()) usage += " [SUBCOMMAND]";
  return fmt::format("{}\nUsage: {}\n\n{}{}{}{}Example:\n  {}\n", command.summary, usage,
                     section("Positionals", positionals), section("Options", named),
                     section("Subcommands", commands),
                     command.takes_command ? "The job's command follows `--`.\n\n" : "",
                     command.example);
}

}  // namespace policyc
