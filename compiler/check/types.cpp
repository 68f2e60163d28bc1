#include "compiler/check/types.h"

#include <algorithm>

#include "compiler/check/evaluate.h"
#include "compiler/check/numbers.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/model/settings.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

using Kind = Value::Kind;

// Whether a string holds a value of this kind, as in "256MiB".
bool is_quoted(const Value& value, Kind kind) {
  if (kind == Kind::boolean) return value.text == "true" || value.text == "false";
  if (value.text.empty() || value.text.size() > 60 || value.text[0] < '0' || value.text[0] > '9')
    return false;
  const auto number = parse_number(value.text, value.span);
  return number && number->kind == kind;
}

std::string hint_for_kind(const Checker& checker, const Value& value, Kind kind) {
  if (value.kind == Kind::string && is_quoted(value, kind)) return without_quotes(value);
  if (value.kind == Kind::string && kind != Kind::boolean) return "write it without the quotes";
  if (kind == Kind::string && value.kind != Kind::list && value.span.source != SourceId::none) {
    // The name of a constant or a parameter is not its text.
    const std::string written = checker.quote(value.span);
    const bool is_literal = written == value.text || written == "true" || written == "false" ||
                            (!written.empty() && written[0] >= '0' && written[0] <= '9');
    if (is_literal) return fmt::format("write `\"{}\"`", written);
  }
  if (value.kind == Kind::list) return "write one value, without brackets";
  const Integer amount = value.kind == Kind::integer ? value.number : 64;
  switch (kind) {
    case Kind::size:
      return fmt::format("write it with a unit, as in `{0}MiB` or `{0}B`", amount);
    case Kind::duration:
      return fmt::format("write it with a unit, as in `{0}s` or `{0}min`", amount);
    case Kind::boolean:
      return "write `true` or `false`";
    case Kind::string:
      return "put the text in double quotes";
    case Kind::range:
      return "write it as `1..3`";
    default:
      return "write a plain number, such as `2`";
  }
}

struct PathFlaw {
  std::string message;
  std::string hint;
};

std::optional<PathFlaw> find_path_flaw(std::string_view path, PathStyle style) {
  if (path.empty()) return PathFlaw{"this path is empty", "name a file or a folder"};
  if (path.size() > path_length_limit) {
    return PathFlaw{fmt::format("this path is longer than {} bytes", path_length_limit),
                    "use a shorter one"};
  }
  if (printable(path) != path) {
    return PathFlaw{"this path holds a control or invisible character",
                    "remove it; folders are separated by `/`"};
  }
  const bool is_pattern =
      style == PathStyle::absolute_pattern || style == PathStyle::relative_pattern;
  if (!is_pattern && has_wildcard(path)) {
    return PathFlaw{"a wildcard cannot be used here",
                    "name one file or folder; a folder includes everything beneath it"};
  }
  auto names = split(path, '/');
  if (style == PathStyle::link_target) {
    // After a name, where `..` leads depends on whether that name is a link on the host.
    const auto is_name = [](std::string_view name) { return is_normal_relative(name); };
    names.erase(names.begin(), std::ranges::find_if(names, is_name));
    if (std::ranges::count(names, "..") == 0) return std::nullopt;
    return PathFlaw{"a link's target can have `..` only at its start",
                    "write the place that it leads to"};
  }
  if (std::ranges::count(names, "..") > 0) {
    return PathFlaw{"a path cannot hold `..`", "write the place that it leads to"};
  }
  if (style == PathStyle::relative_pattern && path.starts_with('/')) {
    return PathFlaw{
        "this pattern must be relative to its own folder",
        fmt::format("write `\"{}\"`", path.starts_with("/out/") ? path.substr(5) : "NAME")};
  }
  if (style != PathStyle::relative_pattern && !path.starts_with('/')) {
    return PathFlaw{"this path must be absolute",
                    "write it in full, from `/`; `~` and variables are not expanded"};
  }
  const std::string normal = normalise_path(path);
  if (!is_pattern || normal == "/") return std::nullopt;
  if (const auto checked = check_pattern(normal); !checked) {
    return PathFlaw{checked.error().message,
                    "`*` matches inside one segment, and `**` stands alone, as in \"a/**/*.csv\""};
  }
  return std::nullopt;
}

}  // namespace

std::string without_quotes(const Value& string) {
  return fmt::format("write `{}`, without the quotes", shortened(string.text, 60));
}

void report_mismatch(Checker& checker, const Scope& scope, const Value& value,
                     std::string_view expected, std::string hint) {
  if (value.is_unknown() || checker.has_stopped()) return;
  if (value.kind == Kind::name && !is_syscall_word(value.text) && !is_choice_word(value.text)) {
    if (!checker.is_worth_reporting(value.span)) return;
    std::vector<std::string_view> candidates = declared_names(scope);
    candidates.insert(candidates.end(), {"true", "false"});
    report_unknown_name(checker, value, candidates, std::move(hint));
    return;
  }
  checker.report({Code::type_mismatch, value.span,
                  fmt::format("expected {}, found {}", expected, describe(value)),
                  std::move(hint)});
}

void report_unknown_name(Checker& checker, const Value& name,
                         const std::vector<std::string_view>& candidates, std::string otherwise) {
  if (!checker.is_worth_reporting(name.span)) return;
  checker.report({Code::unknown_name, name.span,
                  fmt::format("`{}` is not a known name here", shortened(name.text, 60)),
                  did_you_mean(name.text, candidates, std::move(otherwise))});
}

bool is_free(Checker& checker, const Word& name) {
  if (name.text != "true" && name.text != "false" && name.text != "null") return true;
  checker.report({Code::reserved_name, name.span,
                  fmt::format("`{}` cannot be redefined", name.text), "choose another name"});
  return false;
}

bool check_kind(Checker& checker, const Scope& scope, const Value& value, Kind kind) {
  if (value.kind == kind) return checker.spend(1 + value.text.size() / 16, value.span);
  report_mismatch(checker, scope, value,
                  kind == Kind::boolean ? "`true` or `false`" : describe({.kind = kind}),
                  hint_for_kind(checker, value, kind));
  return false;
}

bool check_text(Checker& checker, std::string_view text, Span span) {
  if (trim(text).empty()) {
    checker.report(
        {Code::bad_text, span, "this text is empty", "write what a reviewer should know"});
  } else if (text.size() > text_length_limit) {
    checker.report({Code::bad_text, span,
                    fmt::format("this text is longer than {} bytes", text_length_limit),
                    "shorten it"});
  } else if (printable(text) != text) {
    checker.report({Code::bad_text, span, "this text holds a control or invisible character",
                    "write one line of plain text"});
  } else {
    return true;
  }
  return false;
}

std::optional<std::string> as_path(Checker& checker, const Scope& scope, const Value& value,
                                   PathStyle style) {
  if (!check_kind(checker, scope, value, Kind::string)) return std::nullopt;
  if (auto flaw = find_path_flaw(value.text, style)) {
    checker.report({Code::bad_path, value.span, std::move(flaw->message), std::move(flaw->hint)});
    return std::nullopt;
  }
  return style == PathStyle::link_target ? std::string(value.text) : normalise_path(value.text);
}

}  // namespace policyc::compiler
