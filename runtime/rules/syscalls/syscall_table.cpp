// The tables are text, read on first use. Tables of pointers would have to be relocated at every
// start of policyrun, which needs them only when it reports a denial.
#include "runtime/rules/syscalls/syscall_table.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/base/text.h"
#include "runtime/rules/syscalls/constant_text.h"
#include "runtime/rules/syscalls/syscall_text.h"

namespace policyc {
namespace {

using Words = std::vector<std::string_view>;

// Takes what stands before the first `separator` off the text. Unlike `split` this allocates
// nothing, which matters because every command reads the tables' thousands of words.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

// The words of each line. An indented line continues the one before.
std::vector<Words> rows_of(std::string_view text) {
  constexpr std::size_t words_of_a_call = 8;
  std::vector<Words> rows;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (!line.empty() && line.front() != ' ') rows.emplace_back().reserve(words_of_a_call);
    while (!line.empty()) {
      if (const std::string_view word = take_until(line, ' '); !word.empty())
        rows.back().push_back(word);
    }
  }
  return rows;
}

// One side of "x86_64/aarch64", or the whole of a word that serves both.
std::string_view side_for(Architecture architecture, std::string_view word) {
  const std::size_t slash = word.find('/');
  if (slash == std::string_view::npos) return word;
  return architecture == Architecture::x86_64 ? word.substr(0, slash) : word.substr(slash + 1);
}

std::int64_t read_number(std::string_view word) {
  const bool is_hexadecimal = word.starts_with("0x");
  if (is_hexadecimal) word.remove_prefix(2);
  std::int64_t value = 0;
  const auto read = std::from_chars(word.begin(), word.end(), value, is_hexadecimal ? 16 : 10);
  if (read.ec != std::errc{} || read.ptr != word.end()) broken_invariant("a bad syscall table");
  return value;
}

std::uint64_t read_mask(std::string_view word) {
  return word == "all" ? ~0ULL : static_cast<std::uint64_t>(read_number(word));
}

std::optional<std::int64_t> number_for(Architecture architecture, std::string_view word) {
  const std::string_view side = side_for(architecture, word);
  if (side == "-") return std::nullopt;
  return read_number(side);
}

// In the text, a family's name has underscores for spaces.
std::string with_spaces(std::string_view word) {
  std::string name(word);
  std::replace(name.begin(), name.end(), '_', ' ');
  return name;
}

struct ConstantTable {
  std::deque<std::string> family_names;
  std::vector<ConstantFamily> families;
  std::vector<SyscallConstant> constants;
  std::unordered_map<std::string_view, std::size_t> by_name;

  ConstantTable() {
    for (const Words& row : rows_of(constant_text)) {
      const std::string_view family = family_names.emplace_back(with_spaces(row[0]));
      const Words masks = split(row[1], ',');
      const std::uint64_t choice_bits = read_mask(masks[0]);
      families.push_back(
          {family, choice_bits, masks.size() > 1 ? read_mask(masks[1]) : ~choice_bits});
      for (std::string_view word : std::span(row).subspan(2)) {
        const std::string_view name = take_until(word, '=');
        by_name[name] = constants.size();
        constants.push_back(
            {name,
             family,
             {number_for(Architecture::x86_64, word), number_for(Architecture::aarch64, word)}});
      }
    }
  }
};

const ConstantTable& constant_table() {
  static const ConstantTable table;
  return table;
}

void read_kind(std::string_view word, SyscallArgument& argument) {
  if (word == "varies") {
    argument.width_varies = true;
  } else if (std::string_view mask = word; take_until(mask, '=') == "flags") {
    argument.flag_bits = read_mask(mask.empty() ? "all" : mask);
  } else {
    const ConstantFamily* family = find_family(with_spaces(word));
    if (family == nullptr) broken_invariant("a syscall argument of an unknown family");
    argument.family = family->name;
    argument.flag_bits = family->flag_bits;
  }
  argument.flag_bits &= low_bits(argument.bits);
}

SyscallArgument read_argument(Architecture architecture, std::string_view word,
                              std::uint8_t position) {
  const std::string_view name = take_until(word, ':');
  SyscallArgument argument{.name = name, .position = position, .is_pointer = name.starts_with('*')};
  if (argument.is_pointer) {
    argument.name = side_for(architecture, name.substr(1));
  } else {
    const std::string_view type = take_until(word, ':');
    argument.bits = static_cast<std::uint8_t>(read_number(type.substr(1)));
    argument.is_signed = type.starts_with('i');
  }
  if (!word.empty()) read_kind(word, argument);
  return argument;
}

struct CallTable {
  std::deque<std::vector<SyscallArgument>> argument_lists;
  std::vector<Syscall> calls;
  std::unordered_map<std::string_view, const Syscall*> by_name;

  explicit CallTable(Architecture architecture) {
    for (const Words& row : rows_of(syscall_text)) {
      const auto number = number_for(architecture, row[1]);
      if (!number) continue;
      auto& arguments = argument_lists.emplace_back();
      arguments.reserve(row.size() - 2);
      std::uint8_t position = 0;
      for (const std::string_view word : std::span(row).subspan(2)) {
        if (word != "_") arguments.push_back(read_argument(architecture, word, position));
        ++position;
      }
      calls.push_back({row[0], static_cast<SyscallNumber>(*number), arguments});
    }
    std::sort(calls.begin(), calls.end(),
              [](const Syscall& left, const Syscall& right) { return left.number < right.number; });
    for (const Syscall& call : calls) by_name[call.name] = &call;
  }
};

const CallTable& call_table(Architecture architecture) {
  if (architecture == Architecture::x86_64) {
    static const CallTable table(Architecture::x86_64);
    return table;
  }
  static const CallTable table(Architecture::aarch64);
  return table;
}

std::vector<ErrorName> read_error_names() {
  std::vector<ErrorName> names;
  for (const Words& row : rows_of(error_text)) {
    for (const std::string_view word : row) {
      const Words parts = split(word, '=');
      names.push_back({parts[0], static_cast<std::uint32_t>(read_number(parts[1]))});
    }
  }
  return names;
}

}  // namespace

std::span<const Syscall> all_syscalls(Architecture architecture) {
  return call_table(architecture).calls;
}

const Syscall* find_syscall(Architecture architecture, std::string_view name) {
  const auto& by_name = call_table(architecture).by_name;
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Syscall* find_syscall(Architecture architecture, SyscallNumber number) {
  const auto calls = all_syscalls(architecture);
  const auto found = std::partition_point(
      calls.begin(), calls.end(), [&](const Syscall& call) { return call.number < number; });
  return found != calls.end() && found->number == number ? &*found : nullptr;
}

const SyscallArgument* argument_at(const Syscall& call, std::size_t position) {
  const auto found = std::ranges::find(call.arguments, position, &SyscallArgument::position);
  return found == call.arguments.end() ? nullptr : &*found;
}

std::span<const SyscallConstant> all_constants() { return constant_table().constants; }

const SyscallConstant* find_constant(std::string_view name) {
  const ConstantTable& table = constant_table();
  const auto found = table.by_name.find(name);
  return found == table.by_name.end() ? nullptr : &table.constants[found->second];
}

std::uint64_t constant_bits(Architecture architecture, std::string_view name) {
  const SyscallConstant* constant = find_constant(name);
  const auto value = constant != nullptr ? constant->value[architecture] : std::nullopt;
  if (!value) broken_invariant("the code names an unknown syscall constant");
  return static_cast<std::uint64_t>(*value);
}

const ConstantFamily* find_family(std::string_view name) {
  for (const ConstantFamily& family : constant_table().families) {
    if (family.name == name) return &family;
  }
  return nullptr;
}

std::span<const ErrorName> all_error_names() {
  static const std::vector<ErrorName> names = read_error_names();
  return names;
}

std::optional<std::uint32_t> find_error_number(std::string_view name) {
  for (const ErrorName& error : all_error_names()) {
    if (error.name == name) return error.number;
  }
  return std::nullopt;
}

std::string_view error_name(std::uint32_t number) {
  for (const ErrorName& error : all_error_names()) {
    if (error.number == number) return error.name;
  }
  return {};
}

}  // namespace policyc
