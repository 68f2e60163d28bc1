// Checks of single values. Each reports what is wrong, and is silent about an unknown value.
#pragma once

#include "compiler/check/checker.h"

namespace policyc::compiler {

inline constexpr std::size_t path_length_limit = 1024;
inline constexpr std::size_t text_length_limit = 4096;

void report_mismatch(Checker& checker, const Scope& scope, const Value& value,
                     std::string_view expected, std::string hint);
void report_unknown_name(Checker& checker, const Value& name,
                         const std::vector<std::string_view>& candidates, std::string otherwise);
// May a constant or parameter have this name?
bool is_free(Checker& checker, const Word& name);

bool check_kind(Checker& checker, const Scope& scope, const Value& value, Value::Kind kind);
// One line for people to read: a purpose, a version or a reason.
bool check_text(Checker& checker, std::string_view text, Span span);

enum class PathStyle : std::uint8_t { absolute, absolute_pattern, relative_pattern, link_target };

// The normal form; a link's target stays as written.
std::optional<std::string> as_path(Checker& checker, const Scope& scope, const Value& value,
                                   PathStyle style);

// The hint for a string whose text is the value that was wanted.
std::string without_quotes(const Value& string);

}  // namespace policyc::compiler
