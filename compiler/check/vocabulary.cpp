#include "compiler/check/vocabulary.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "compiler/check/evaluate.h"
#include "compiler/check/types.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/model/settings.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/decision.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

using Kind = Value::Kind;

std::vector<std::string_view> with_declared(const Scope& scope,
                                            std::vector<std::string_view> names) {
  for (const std::string_view name : declared_names(scope)) names.push_back(name);
  return names;
}

// A group's name without its module is a likely slip.
std::string hint_for_syscall(const Scope& scope, std::string_view name) {
  std::vector<std::string> groups;
  for (const auto& [alias, import] : scope.module->imports) {
    if (import.module != nullptr && import.module->constants.contains(name)) {
      groups.push_back(fmt::format("{}.{}", alias, name));
    }
  }
  if (!groups.empty()) return fmt::format("did you mean `{}`?", std::ranges::min(groups));
  return did_you_mean(name, with_declared(scope, syscall_names()),
                      "use the kernel's name, which can differ from the C library's");
}

struct Translation {
  std::string_view words;  // in lower case, without `_`, between spaces
  Block home;
  std::string_view ours;
};

constexpr Translation translations[] = {
    {" description ", Block::policy, "purpose"},
    {" resources ulimits ", Block::policy, "limits { … }"},
    {" seccomp seccompprofile ", Block::policy, "syscalls { … }"},
    {" egress ", Block::policy, "network NAME { … }"},
    {" mem memlimit ram ", Block::limits, "memory"},
    {" cpus cores ", Block::limits, "cpu"},
    {" pids pidslimit nproc ", Block::limits, "processes"},
    {" nofile ", Block::limits, "open_files"},
    {" timeout deadline activedeadlineseconds ", Block::limits, "time"},
    {" stopgraceperiod terminationgraceperiodseconds ", Block::limits, "grace"},
    {" entrypoint cmd command ", Block::process, "run [\"/usr/bin/program\"]"},
    {" environment ", Block::process, "env NAME = \"value\""},
    {" workingdir cwd ", Block::process, "workdir"},
    {" mount mounts volume volumes volumemounts bind hostpath ", Block::filesystem,
     R"(read host "/source" as "/path")"},
    {" tmpfs emptydir ", Block::filesystem, "scratch \"/path\""},
    {" defaultaction ", Block::syscalls, "default"},
};

struct Needless {
  std::string_view words;
  std::string_view why;
};

constexpr Needless needless[] = {
    {" user runasuser runasnonroot privileged capadd capdrop capabilities securitycontext ",
     "a job always runs unprivileged"},
    {" readonly readonlyrootfilesystem ", "what a policy mounts is always read-only"},
    {" expose ports ", "nothing can connect to a job"},
    {" networkmode ", "a job has no network unless a `network` block grants it"},
    {" copy ", "a job's files come from `--code` and `--input` when it is run"},
    {" from ", "a policy takes its base from a profile, as in `use python.script`"},
    {" apiversion kind ", "a file needs only `policy NAME { … }`"},
};

}  // namespace

bool is_syscall(std::string_view name) {
  return std::ranges::any_of(all_architectures, [&](Architecture architecture) {
    return find_syscall(architecture, name) != nullptr;
  });
}

bool is_syscall_word(std::string_view name) {
  return is_syscall(name) || find_constant(name) != nullptr || find_error_number(name).has_value();
}

std::vector<std::string_view> syscall_names() {
  std::vector<std::string_view> names;
  for (const Architecture architecture : all_architectures) {
    for (const Syscall& call : all_syscalls(architecture)) names.push_back(call.name);
  }
  return names;
}

std::vector<std::string_view> error_names() {
  std::vector<std::string_view> names;
  for (const ErrorName& error : all_error_names()) names.push_back(error.name);
  return names;
}

std::vector<std::string_view> constant_names(std::string_view family) {
  std::vector<std::string_view> names;
  for (const SyscallConstant& constant : all_constants()) {
    if (family.empty() || constant.family == family) names.push_back(constant.name);
  }
  return names;
}

std::optional<std::string_view> joint_family(std::string_view left, std::string_view right) {
  if (left.empty() || left == right) return right;
  if (right.empty()) return left;
  // The low byte of clone's flags is the signal that the parent gets when the child ends.
  if (left == "clone flag" && right == "signal") return left;
  if (left == "signal" && right == "clone flag") return right;
  return std::nullopt;
}

Flags combine(const Flags& left, const Flags& right, bool is_union) {
  Flags result{joint_family(left.family, right.family).value_or(left.family)};
  for (const Architecture architecture : all_architectures) {
    if (!left.value[architecture] && !right.value[architecture]) continue;
    const Integer first = left.value[architecture].value_or(0);
    const Integer second = right.value[architecture].value_or(0);
    result.value[architecture] = is_union ? first | second : first & second;
  }
  return result;
}

Value to_value(const Flags& flags) {
  if (flags.family.empty()) return {.number = *flags.value.x86_64, .kind = Kind::integer};
  std::vector<Value> parts;
  for (const Architecture architecture : all_architectures) {
    const auto& number = flags.value[architecture];
    parts.push_back({.number = number.value_or(0), .kind = number ? Kind::integer : Kind::null});
  }
  return with_parts({.kind = Kind::flags, .text = flags.family}, std::move(parts));
}

std::optional<Flags> as_flags(Checker& checker, const Scope& scope, const Value& value) {
  if (value.kind == Kind::integer || value.kind == Kind::size) {
    return Flags{"", {value.number, value.number}};
  }
  if (value.kind == Kind::flags) {
    Flags flags{value.text};
    for (std::size_t index = 0; index < all_architectures.size(); ++index) {
      const Value& part = (*value.parts)[index];
      if (part.kind == Kind::integer) flags.value[all_architectures[index]] = part.number;
    }
    return flags;
  }
  if (value.kind != Kind::name) {
    report_mismatch(checker, scope, value, "a whole number or a constant",
                    "write one such as `0x10` or `AF_UNIX`; test a list or a range with `in`");
    return std::nullopt;
  }
  if (const SyscallConstant* constant = find_constant(value.text)) {
    return Flags{constant->family, {constant->value.x86_64, constant->value.aarch64}};
  }
  if (!checker.is_worth_reporting(value.span)) return std::nullopt;
  report_unknown_name(checker, value, with_declared(scope, constant_names("")),
                      "write a built-in constant, or its number");
  return std::nullopt;
}

std::optional<std::uint32_t> as_error_number(Checker& checker, const Scope& scope,
                                             const Value& value) {
  if (!check_not_hiding(checker, value)) return std::nullopt;
  if (value.kind != Kind::name) {
    report_mismatch(checker, scope, value, "an errno", "write its bare name, such as `EPERM`");
    return std::nullopt;
  }
  const auto number = find_error_number(value.text);
  if (!number) {
    report_unknown_name(checker, value, with_declared(scope, error_names()),
                        "write an errno such as `EPERM`");
  }
  return number;
}

bool check_syscall(Checker& checker, const Scope& scope, const Value& value) {
  if (value.kind != Kind::name) {
    report_mismatch(
        checker, scope, value, "a syscall",
        is_syscall(value.text) ? without_quotes(value) : "write its bare name, such as `openat`");
    return false;
  }
  if (is_syscall(value.text)) return true;
  if (!checker.is_worth_reporting(value.span)) return false;
  checker.report({Code::unknown_syscall, value.span,
                  fmt::format("there is no syscall `{}`", shortened(value.text, 60)),
                  hint_for_syscall(scope, value.text)});
  return false;
}

bool check_not_hiding(Checker& checker, const Value& value) {
  if (!value.hiding) return true;
  checker.report({Code::hidden_name,
                  value.hiding->use,
                  fmt::format("`{}` is declared in this file, and hides the built-in name",
                              checker.quote(value.hiding->use)),
                  "rename the declaration, so that the rule means what it appears to",
                  {{value.hiding->declaration, "it is declared here"}}});
  return false;
}

bool is_choice_word(std::string_view word) {
  static const std::set<std::string_view> words = [] {
    std::set<std::string_view> all(known_methods().begin(), known_methods().end());
    for (const SettingInfo& setting : all_settings()) {
      for (const std::string_view choice : split(setting.choices, ' ')) all.insert(choice);
    }
    return all;
  }();
  return words.contains(word);
}

std::optional<std::string> hint_for_foreign_word(std::string_view word,
                                                 std::optional<Block> place) {
  std::string key = fmt::format(" {} ", to_lower_ascii(word));
  std::erase(key, '_');
  // The blocks that have names have settings of their own that these words may be slips for.
  const bool is_general = !place || place == Block::policy || place == Block::process ||
                          place == Block::filesystem || place == Block::limits;
  for (const auto& [words, home, ours] : translations) {
    if (!words.contains(key)) continue;
    if (home == place) return fmt::format("write `{}`", ours);
    if (is_general) return fmt::format("write `{}` directly in `{}`", ours, to_string(home));
  }
  for (const auto& [words, why] : needless) {
    if (is_general && words.contains(key)) return fmt::format("remove it: {}", why);
  }
  return std::nullopt;
}

}  // namespace policyc::compiler
