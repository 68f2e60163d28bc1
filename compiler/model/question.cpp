#include "compiler/model/question.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "compiler/diagnostics/suggest.h"
#include "compiler/model/decided_settings.h"
#include "runtime/base/json.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

std::optional<std::uint64_t> parse_integer(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  int base = 10;
  if (text.starts_with("0x")) base = 16;
  if (text.starts_with("0o")) base = 8;
  text.remove_prefix(base == 10 ? 0 : 2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return negative ? 0 - value : value;
}

template <typename Entries>
Failure unknown_name(std::string_view what, std::string_view name, const Entries& known) {
  std::vector<std::string_view> names;
  names.reserve(known.size());
  for (const auto& entry : known) names.push_back(entry.name);
  const std::string hint = did_you_mean(name, names);
  return fail("`{}` is not {}{}{}", name, what, hint.empty() ? "" : "; ", hint);
}

Result<std::uint64_t> parse_value(std::string_view text, Architecture architecture) {
  std::uint64_t value = 0;
  for (const std::string_view part : split(text, '|')) {
    const std::string_view word = trim(part);
    const SyscallConstant* constant = find_constant(word);
    if (constant != nullptr && constant->value[architecture]) {
      value |= static_cast<std::uint64_t>(*constant->value[architecture]);
    } else if (const auto number = parse_integer(word == "null" ? "0" : word)) {
      value |= *number;
    } else {
      return unknown_name("a number or a constant", word, all_constants());
    }
  }
  return value;
}

Result<std::size_t> position_of(std::string_view name, const Syscall* call) {
  if (name.size() == 4 && name.starts_with("arg") && name[3] >= '0' && name[3] <= '5')
    return name[3] - '0';
  const auto arguments = call != nullptr ? call->arguments : std::span<const SyscallArgument>{};
  const auto argument = std::ranges::find(arguments, name, &SyscallArgument::name);
  if (argument == arguments.end()) return unknown_name("an argument of this call", name, arguments);
  return argument->position;
}

std::string call_text(const std::vector<std::string>& words) {
  std::vector<std::string> arguments(words.begin() + 1, words.end());
  for (std::string& argument : arguments) {
    if (const std::size_t sign = argument.find('='); sign != std::string::npos)
      argument.replace(sign, 1, " = ");
  }
  return arguments.empty() ? words.front() : words.front() + "(" + join(arguments, ", ") + ")";
}

std::string subject_text(const Question& question) {
  const std::vector<std::string>& words = question.words;
  switch (question.kind) {
    case QuestionKind::syscall:
      return call_text(words);
    case QuestionKind::request:
      return words.at(0) + " " + string_literal(words.at(1));
    case QuestionKind::run:
      return list_literal(words);
    case QuestionKind::step:
      return words.at(0) == "env" ? "env " + string_literal(words.at(1)) : join(words, " ");
    default:
      return (question.is_of_host ? "host " : "") + string_literal(words.at(0));
  }
}

}  // namespace

std::string_view to_string(QuestionKind kind) {
  return question_kind_names.at(std::to_underlying(kind));
}

std::optional<QuestionKind> find_question_kind(std::string_view name) {
  const auto* found = std::ranges::find(question_kind_names, name);
  if (found == question_kind_names.end()) return std::nullopt;
  return static_cast<QuestionKind>(found - question_kind_names.begin());
}

std::string question_text(const Question& question) {
  std::string text = fmt::format("{} {}", to_string(question.kind), subject_text(question));
  if (question.address) text += " at " + string_literal(*question.address);
  if (question.architecture) text += fmt::format(" on {}", to_string(*question.architecture));
  return text;
}

Result<> check_step_words(const std::vector<std::string>& words) {
  constexpr auto plain =
      std::to_array<std::string_view>({"command", "cell", "terminal", "export", "read", "write"});
  if (words.size() == 1 && std::ranges::count(plain, words[0]) > 0) return {};
  if (words.size() == 2 && words[0] == "env" && !words[1].empty() &&
      words[1].find_first_of("*= ") == std::string::npos)
    return {};
  if (words.size() == 2 && words[0] == "port") {
    if (const std::uint64_t port = parse_unsigned(words[1]).value_or(0);
        port >= 1 && port <= UINT16_MAX)
      return {};
  }
  return fail(
      "`step` takes command, cell, terminal, export, read, write, `env NAME` or `port NUMBER`");
}

Result<AskedCall> parse_call(Architecture architecture, const std::vector<std::string>& words) {
  if (words.empty()) return fail("name a syscall");
  SyscallData data{audit_value(architecture)};
  const Syscall* call = find_syscall(architecture, words.front());
  const auto number = parse_integer(words.front());
  if (call == nullptr && (!number || (*number > UINT32_MAX && *number != UINT64_MAX))) {
    return unknown_name(fmt::format("a syscall on {}", to_string(architecture)), words.front(),
                        all_syscalls(architecture));
  }
  data.number = call != nullptr ? call->number : static_cast<SyscallNumber>(*number);

  std::array<bool, 6> given{};
  for (std::size_t index = 1; index < words.size(); ++index) {
    const std::string_view word = words[index];
    const std::size_t equals = word.find('=');
    const std::size_t position =
        equals == std::string_view::npos
            ? index - 1
            : TRY(position_of(word.substr(0, equals), find_syscall(architecture, data.number)));
    if (position >= given.size()) return fail("a syscall has at most 6 arguments");
    if (std::exchange(given[position], true))
      return fail("`{}` gives an argument a second value", word);
    data.arguments[position] = TRY(parse_value(word.substr(equals + 1), architecture));
  }
  return AskedCall{data, given};
}

Architecture architecture_of(const Question& question) {
  if (question.architecture) return *question.architecture;
  for (const Architecture architecture :
       {host_architecture(), Architecture::x86_64, Architecture::aarch64}) {
    if (find_syscall(architecture, question.words.at(0)) != nullptr) return architecture;
  }
  return host_architecture();
}

}  // namespace policyc::compiler
