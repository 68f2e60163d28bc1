// Words that need no declaration: syscalls, errnos, constants and choices. Also what this language
// calls the settings of Docker, Compose and Kubernetes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/check/checker.h"
#include "compiler/model/settings.h"

namespace policyc::compiler {

bool is_syscall(std::string_view name);  // on any architecture
bool is_syscall_word(std::string_view name);
std::vector<std::string_view> syscall_names();
std::vector<std::string_view> error_names();
std::vector<std::string_view> constant_names(std::string_view family);  // all, for ""

// A whole number that may differ between architectures, or be missing on one.
struct Flags {
  std::string_view family{};  // empty for a plain number
  PerArchitecture<std::optional<Integer>> value{};
};

// The family of two constants joined by `|` or `&`, if they may be.
std::optional<std::string_view> joint_family(std::string_view left, std::string_view right);
// A flag that an architecture lacks can never be set there, so beside others it counts as 0.
Flags combine(const Flags& left, const Flags& right, bool is_union);
Value to_value(const Flags& flags);

// Each of these reports a value that is not what it asks for.
std::optional<Flags> as_flags(Checker& checker, const Scope& scope, const Value& value);
std::optional<std::uint32_t> as_error_number(Checker& checker, const Scope& scope,
                                             const Value& value);
bool check_syscall(Checker& checker, const Scope& scope, const Value& value);
bool check_not_hiding(Checker& checker, const Value& value);
// Does any setting or request rule take this bare word?
bool is_choice_word(std::string_view word);

// The hint for `word`, which is no keyword in `place`; no place is the top of a file.
std::optional<std::string> hint_for_foreign_word(std::string_view word, std::optional<Block> place);

}  // namespace policyc::compiler
