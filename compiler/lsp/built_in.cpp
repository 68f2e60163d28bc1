#include "compiler/lsp/built_in.h"

#include <algorithm>
#include <array>
#include <set>

#include "compiler/check/parameter_types.h"
#include "compiler/check/syscall_rules.h"
#include "compiler/check/vocabulary.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/decision.h"

namespace policyc::compiler::lsp {
namespace {

struct Keyword {
  std::string_view place;
  std::string_view form;  // starts with the keyword
  std::string_view documentation;
};

// clang-format off
constexpr Keyword keywords[] = {
    {"file", "language 1", "The version of the language that this file needs"},
    {"file", "import std.NAME", "Makes the constants and profiles of a standard module, or of a file in quotes, available"},
    {"file", "const NAME = value", "A named value"},
    {"file", "profile NAME(parameter: type = default) { … }", "A reusable part of a policy"},
    {"file", "policy NAME { … }", "Everything that one kind of job may do"},
    {"file", "test NAME { … }", "Questions, a snapshot or a real job, which `policyc test` checks"},

    {"policy", "use PROFILE(parameter = value)", "Merges a profile. A setting made here beats the profile's"},
    {"policy", "process { … }", "The programs that a job may start with, and their environment"},
    {"policy", "filesystem { … }", "What the job's root holds"},
    {"policy", "syscalls { … }", "Which syscalls the job may make"},
    {"policy", "limits { … }", "How much memory, time and more the job may use"},
    {"policy", "session { … }", "Lets one sandbox take several steps"},
    {"policy", "approval { … }", "Who must approve a request"},
    {"policy", "input NAME { … }", "Files that the job gets, in `/in/NAME/`"},
    {"policy", "output NAME { … }", "Files that may leave the job, from `/out`"},
    {"policy", "expect { … }", "Each line must hold for the job to be accepted"},
    {"policy", "assert never …", "A claim that is proved at compile time. It grants and denies nothing"},
    {"policy", "network NAME { … }", "Grants HTTP requests to one host"},
    {"policy", "secret NAME { … }", "A credential that is sent for the job, which never sees it"},
    {"policy", "fetch NAME { … }", "Downloads one file before the job starts"},
    {"policy", "packages NAME { … }", "Grants the packages of one registry, and nothing else there"},
    {"policy", "layer NAME { … }", "Mounts a folder that a job of another policy made"},
    {"policy", "verify NAME { … }", "A second program that must accept the job's outputs"},

    {"process", "run PATTERNS", "The programs that a job may start with"},
    {"filesystem", "read PATHS", "Mounts them read-only and not executable"},
    {"filesystem", "execute PATHS", "Mounts them read-only and executable"},
    {"filesystem", "hide PATHS", "Covers part of a mount with an empty file or folder"},
    {"filesystem", "device PATHS", "A device of the host"},
    {"filesystem", "link PATH to \"TARGET\"", "A symbolic link"},
    {"filesystem", "scratch PATH { … }", "A private, writable folder"},
    {"syscalls", "allow SYSCALLS if CONDITION", "Permits the calls, unless a `deny` or `kill` matches"},
    {"syscalls", "deny SYSCALLS if CONDITION with ERRNO", "Makes the calls fail. It beats `allow`"},
    {"syscalls", "kill SYSCALLS if CONDITION", "Ends the job at such a call. It beats every other rule"},
    {"network", "allow METHODS PATTERNS", "Permits requests for these paths"},
    {"network", "deny METHODS PATTERNS", "Refuses requests for these paths, in every block for this host"},

    {"test", "allowed QUESTION", "The policy must allow this"},
    {"test", "denied QUESTION", "The policy must deny this"},
    {"question", "read PATHS", "Reading paths as the job names them, or after `host` as the host does"},
    {"question", "write PATHS", "Writing to paths"},
    {"question", "execute PATHS", "Executing paths"},
    {"question", "run COMMAND", "Starting a job with this program and these arguments"},
    {"question", "syscall NAME(argument = value)", "Making a call"},
    {"question", "request METHODS URLS", "Sending requests"},
    {"question", "tcp PLACES", "Opening streams to \"HOST:PORT\""},

    {"question", "package PURLS", "Installing packages of these names"},
    {"expect", "exit", "The job's exit code"},
    {"expect", "denials", "How many calls were denied"},
    {"expect", "network.requests", "How many of the job's requests were forwarded"},
    {"expect", "output.NAME", "The content of an output that is one JSON file"},
    {"expect", "length(x)", "Of an array, an object or a string"},
    {"network.", "requests", "How many of the job's requests were forwarded"},

    {"assert", "never …", "No job under this policy can do it"},
    {"assert", "always …", "Every job under this policy can do it"},
    {"assert", "limits.NAME <= value", "A bound on a limit"},
    {"assert", "boundary >= gvisor", "A bound on what separates the job from the host"},
    {"assert", "approval.valid <= value", "A fact about a setting of `approval`"},
    {"assert", "process.NAME == value", "A fact about a setting of `process`"},
    {"assert", "input.NAME <= value", "A fact about that setting of every input"},
    {"assert", "output.NAME <= value", "A fact about that setting of every output"},
    {"assert", "network.NAME <= value", "A fact about that setting of every `network` block"},
    {"assert", "inputs.size <= value", "A bound on all inputs together"},
    {"assert", "outputs.total <= value", "A bound on all outputs together"},
    {"never", "network", "There is no `network` or `fetch` block"},
    {"never", "secret NAMES", "There is no such `secret` block, or with none named, none at all"},
    {"never", "request METHODS URLS", "No such request is allowed or fetched"},
    {"never", "tcp HOSTS", "No `protocol = tcp` block reaches these hosts, or with none named, any"},
    {"never", "syscall SYSCALLS if CONDITION", "No such call is permitted"},
    {"never", "read PATTERNS", "No such path can be read"},
    {"never", "write PATTERNS", "No such path can be written"},
    {"never", "execute PATTERNS", "No such path can be run"},
    {"always", "syscall SYSCALLS if CONDITION", "Every such call is permitted"},
    {"always", "read PATHS", "They can be read, with all that is beneath them"},
    {"always", "write PATHS", "They can be written, with all that is beneath them"},
    {"always", "execute PATHS", "They can be run, with all that is beneath them"},
    {"setting", "final NAME = value", "Users of this profile may make the setting stricter, and nothing else"},

    {"clause", "if CONDITION", "Narrows a rule to calls with such arguments, or an assertion to policies that grant something"},
    {"clause", "with ERRNO", "The error that a denied call returns, in place of EPERM"},
    {"clause", "because \"…\"", "The reason, which the bundle keeps. A dangerous grant needs one"},
    {"clause", "until 2027-03-31", "The grant's last day. After it, the policy does not compile and its bundles expire"},
    {"clause", "and", "Both must hold"},
    {"clause", "or", "One must hold"},
    {"clause", "not", "The opposite must hold"},
    {"clause", "in", "Is it in the list or the range?"},
    {"clause", "host", "Takes the paths from the host rather than the image"},
    {"clause", "as", "Gives it another name or place"},
    {"clause", "to \"TARGET\"", "Where the link leads"},
    {"clause", "optional", "The job starts even if the path is missing"},
};
// clang-format on

template <typename Names>
Symbols plain_words(const Names& names, SymbolKind kind, std::string_view detail) {
  Symbols symbols;
  for (const std::string_view name : names) {
    if (!name.empty()) symbols.push_back({std::string(name), kind, std::string(detail)});
  }
  return symbols;
}

const Syscall* find_anywhere(std::string_view name) {
  for (const Architecture architecture : all_architectures) {
    if (const Syscall* call = find_syscall(architecture, name)) return call;
  }
  return nullptr;
}

// None if a call among the words reads nothing at that position.
std::optional<std::uint8_t> narrowest_width(const Pieces& words, std::uint8_t position) {
  std::uint8_t bits = 64;
  for (const Piece word : words) {
    const Syscall* call = find_anywhere(word);
    if (call == nullptr) continue;
    const SyscallArgument* argument = argument_at(*call, position);
    if (argument == nullptr) return std::nullopt;
    bits = std::min(bits, argument->bits);
  }
  return bits;
}

Symbols syscalls() {
  Symbols symbols;
  const auto names = syscall_names();
  for (const std::string_view name : std::set(names.begin(), names.end())) {
    std::vector<std::string> arguments;
    for (const SyscallArgument& argument : find_anywhere(name)->arguments) {
      arguments.emplace_back(argument.name);
    }
    std::string documentation = "A syscall";
    for (const Architecture architecture : all_architectures) {
      if (find_syscall(architecture, name) != nullptr) continue;
      documentation += fmt::format(" that {} lacks", to_string(architecture));
    }
    symbols.push_back(
        {std::string(name), SymbolKind::syscall,
         arguments.empty() ? std::string(name) : fmt::format("{}({})", name, join(arguments, ", ")),
         std::move(documentation)});
  }
  return symbols;
}

Symbols constants_of(std::string_view family) {
  Symbols symbols;
  for (const SyscallConstant& constant : all_constants()) {
    if (!joint_family(family, constant.family) ||
        (family == "signal" && constant.family != family)) {
      continue;
    }
    std::vector<std::string> values;
    for (const Architecture architecture : all_architectures) {
      if (const auto value = constant.value[architecture]) {
        values.push_back(fmt::format("{:#x} on {}", *value, to_string(architecture)));
      }
    }
    symbols.push_back({std::string(constant.name), SymbolKind::constant,
                       std::string(constant.family), join(values, ", ")});
  }
  return symbols;
}

Symbol describe_setting(const SettingInfo& setting) {
  std::string documentation = fmt::format("{}.\n", setting.documentation);
  documentation += setting.presence == Presence::required
                       ? "Required"
                       : fmt::format("Default: {}", setting.default_text);
  if (!setting.choices.empty()) documentation += fmt::format("\nChoices: {}", setting.choices);
  if (setting.most > 0) {
    documentation += fmt::format("\nFrom {} to {}", quantity_text(setting, setting.least),
                                 quantity_text(setting, setting.most));
  }
  return {std::string(setting.name), SymbolKind::setting,
          fmt::format("{}.{}", to_string(setting.block), setting.name), std::move(documentation)};
}

}  // namespace

std::optional<Block> block_named(std::string_view keyword) {
  if (keyword == "profile") return Block::policy;
  for (int index = 0; index <= static_cast<int>(Block::test); ++index) {
    if (to_string(static_cast<Block>(index)) == keyword) return static_cast<Block>(index);
  }
  return std::nullopt;
}

Symbols keywords_in(std::string_view place) {
  Symbols symbols;
  for (const auto& [home, form, documentation] : keywords) {
    if (home != place) continue;
    symbols.push_back({std::string(form.substr(0, form.find_first_of(" .("))),
                       form.ends_with('}') ? SymbolKind::block : SymbolKind::keyword,
                       std::string(form), std::string(documentation)});
  }
  return symbols;
}

Symbols clauses(std::initializer_list<std::string_view> names) {
  Symbols symbols = keywords_in("clause");
  std::erase_if(symbols, [&](const Symbol& symbol) { return !is_any(symbol.name, names); });
  return symbols;
}

Symbols settings_in(Block block) {
  Symbols symbols;
  for (const SettingInfo& setting : all_settings()) {
    if (setting.block == block) symbols.push_back(describe_setting(setting));
  }
  return symbols;
}

Symbols choices_of(const SettingInfo& setting) {
  if (setting.type == SettingType::boolean) return words_of_type("bool");
  const Symbol whole = describe_setting(setting);
  Symbols symbols = plain_words(split(setting.choices, ' '), SymbolKind::choice, whole.detail);
  for (Symbol& symbol : symbols) symbol.documentation = whole.documentation;
  if (setting.type == SettingType::action) {
    std::ranges::move(words_of_type("errno"), std::back_inserter(symbols));
  }
  return symbols;
}

Symbols parameter_types() { return plain_words(parameter_type_names(), SymbolKind::type, "type"); }

Symbols words_of_type(std::string_view type) {
  if (type == "syscall") return syscalls();
  if (type == "constant") return constants_of("");
  if (type == "errno") return plain_words(error_names(), SymbolKind::constant, type);
  if (type == "method") return plain_words(known_methods(), SymbolKind::choice, type);
  if (type == "bool") return plain_words(std::array{"true", "false"}, SymbolKind::choice, type);
  return {};
}

std::vector<SyscallArgument> shared_arguments(const Pieces& words) {
  std::optional<std::vector<SyscallArgument>> shared;
  for (const Piece word : words) {
    const Syscall* call = find_anywhere(word);
    if (call == nullptr) continue;
    if (!shared) shared.emplace(call->arguments.begin(), call->arguments.end());
    std::erase_if(*shared, [&](const SyscallArgument& argument) {
      return std::ranges::count(call->arguments, argument.name, &SyscallArgument::name) == 0;
    });
  }
  auto arguments = std::move(shared).value_or(std::vector<SyscallArgument>());
  for (std::uint8_t position = 0; const std::string_view name : raw_argument_names) {
    if (std::ranges::count(arguments, name, &SyscallArgument::name) == 0) {
      if (const auto bits = narrowest_width(words, position))
        arguments.push_back({name, position, *bits});
    }
    ++position;
  }
  return arguments;
}

Symbol describe(const SyscallArgument& argument) {
  std::string kind =
      fmt::format("{} bits, {}", argument.bits, argument.is_signed ? "signed" : "unsigned");
  if (argument.is_pointer) kind = "a pointer, which compares only with `null`";
  return {std::string(argument.name), SymbolKind::argument,
          std::string(argument.family.empty() ? argument.name : argument.family),
          fmt::format("Argument {}: {}", argument.position, kind)};
}

Symbols values_of(const SyscallArgument& argument) {
  if (argument.is_pointer) return {{"null", SymbolKind::constant, "pointer"}};
  return constants_of(argument.family);
}

}  // namespace policyc::compiler::lsp
