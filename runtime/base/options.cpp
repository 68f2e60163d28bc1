#include "runtime/base/options.h"

#include <algorithm>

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

class Parser {
 public:
  Parser(const Command& command, std::span<const std::string> words)
      : options_(options_of(command)), takes_command_(command.takes_command), unread_(words) {}

  Result<Arguments> parse() && {
    while (!unread_.empty() && unread_.front() != "--") {
      const std::string& word = next();
      if (looks_like_option(word)) {
        TRY(take_option(word));
      } else {
        take_positional(word);
      }
    }
    if (!unread_.empty()) next();
    if (takes_command_) arguments_.command.assign(unread_.begin(), unread_.end());
    while (!takes_command_ && !unread_.empty()) take_positional(next());

    if (arguments_.has("--help") || arguments_.has("--version")) return std::move(arguments_);
    for (const Option& option : options_) TRY(check(option));
    if (unexpected_.empty()) return std::move(arguments_);
    return fail("The following {} not expected: {}",
                unexpected_.size() == 1 ? "argument was" : "arguments were",
                join(unexpected_, " "));
  }

 private:
  const std::string& next() {
    const std::string& word = unread_.front();
    unread_ = unread_.subspan(1);
    return word;
  }

  Result<> take_option(const std::string& word) {
    const bool is_long = word.starts_with("--");
    const std::string name = word.substr(0, is_long ? word.find('=') : 2);
    const auto option = std::ranges::find_if(options_, [&](const Option& candidate) {
      return std::ranges::count(split(candidate.name, ','), name) > 0;
    });
    if (option == options_.end()) {
      unexpected_.push_back(word);
      return {};
    }
    const bool has_value = word.size() > name.size();
    std::string value = has_value ? word.substr(name.size() + (is_long ? 1 : 0)) : "";
    if (option->arity == Arity::flag) {
      if (has_value && value != "true") return fail("{} takes no value", name);
      value = "true";
    } else if (value.empty()) {
      // `--name=` is most often an unset variable, and must not pass for the option's absence.
      if (has_value || unread_.empty() || (takes_command_ && unread_.front() == "--"))
        return fail("{} needs its {}", name, option->value_name);
      value = next();
    }
    arguments_.given[long_name(*option)].push_back(std::move(value));
    return {};
  }

  void take_positional(const std::string& word) {
    const auto option = std::ranges::find_if(options_, [&](const Option& candidate) {
      return is_positional(candidate) && (repeats(candidate) || !arguments_.has(candidate.name));
    });
    (option == options_.end() ? unexpected_ : arguments_.given[long_name(*option)]).push_back(word);
  }

  [[nodiscard]] Result<> check(const Option& option) const {
    const std::string name = long_name(option);
    const std::vector<std::string> values = arguments_.all(name);
    if (values.empty() && is_required(option)) return fail("{} is required", name);
    if (values.size() > 1 && option.arity != Arity::flag && !repeats(option))
      return fail("{} may be given only once", name);
    for (const std::string& value : values) {
      if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0)
        return fail("{}: {} not in {{{}}}", name, value, join(option.choices, ","));
    }
    return {};
  }

  std::vector<Option> options_;
  bool takes_command_;
  std::span<const std::string> unread_;
  Arguments arguments_;
  std::vector<std::string> unexpected_;
};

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
  return Parser(command, words).parse();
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
