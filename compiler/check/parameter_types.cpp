#include "compiler/check/parameter_types.h"

#include <algorithm>
#include <array>

#include "compiler/check/network_types.h"
#include "compiler/check/types.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/model/settings.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Kind = Value::Kind;

struct ParameterType {
  std::string_view name;
  bool (*check)(Checker&, const Scope&, const Value&);
};

template <Kind Wanted, Kind Alternative = Wanted>
bool is_kind(Checker& checker, const Scope& scope, const Value& value) {
  return value.kind == Alternative || check_kind(checker, scope, value, Wanted);
}

bool is_path(Checker& checker, const Scope& scope, const Value& value) {
  return as_path(checker, scope, value, PathStyle::absolute).has_value();
}

bool is_pattern(Checker& checker, const Scope& scope, const Value& value) {
  const auto style =
      value.text.starts_with('/') ? PathStyle::absolute_pattern : PathStyle::relative_pattern;
  return as_path(checker, scope, value, style).has_value();
}

bool is_errno(Checker& checker, const Scope& scope, const Value& value) {
  return as_error_number(checker, scope, value).has_value();
}

bool is_constant(Checker& checker, const Scope& scope, const Value& value) {
  return as_flags(checker, scope, value).has_value();
}

bool is_enum(Checker& checker, const Scope& scope, const Value& value) {
  if (value.kind == Kind::name && is_choice_word(value.text)) return true;
  report_mismatch(checker, scope, value, "a word that a setting takes",
                  "write one such as `reject`");
  return false;
}

template <TextCheck* AsType>
bool is_text(Checker& checker, const Scope& scope, const Value& value) {
  return AsType(checker, scope, value).has_value();
}

bool is_addresses(Checker& checker, const Scope& scope, const Value& value) {
  if (value.kind == Kind::name && value.text == "public") return true;
  return std::ranges::all_of(value.items(), [&](const Value& item) {
    return is_text<as_address_range>(checker, scope, item);
  });
}

constexpr std::array<ParameterType, 19> parameter_types{{
    {"int", is_kind<Kind::integer>},
    {"number", is_kind<Kind::decimal, Kind::integer>},
    {"bool", is_kind<Kind::boolean>},
    {"size", is_kind<Kind::size>},
    {"duration", is_kind<Kind::duration>},
    {"range", is_kind<Kind::range, Kind::integer>},
    {"string", is_kind<Kind::string>},
    {"path", is_path},
    {"pattern", is_pattern},
    {"syscall", check_syscall},
    {"errno", is_errno},
    {"constant", is_constant},
    {"enum", is_enum},
    {"host", is_text<as_host>},
    {"url", is_text<as_url>},
    {"digest", is_text<as_digest>},
    {"addresses", is_addresses},
    {"method", is_text<as_method>},
    {"secret", is_text<as_secret_name>},
}};

const Expression& item_type(const Expression& type) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): either is part of the syntax tree
  return type.kind == Expression::Kind::list && type.operands.size() == 1 ? type.operands[0] : type;
}

const ParameterType* find_parameter_type(const Expression& type) {
  const auto* found = std::ranges::find_if(parameter_types, [&](const ParameterType& known) {
    return item_type(type).is_name(known.name);
  });
  return found == parameter_types.end() ? nullptr : found;
}

}  // namespace

std::vector<std::string> parameter_type_names() {
  std::vector<std::string> names;
  names.reserve(parameter_types.size());
  for (const ParameterType& known : parameter_types) names.emplace_back(known.name);
  return names;
}

bool check_parameter_type(Checker& checker, const Expression& type) {
  if (find_parameter_type(type) != nullptr) return true;
  const std::vector<std::string> names = parameter_type_names();
  const Expression& written = item_type(type);
  checker.report(
      {Code::unknown_name, written.span,
       fmt::format("`{}` is not a type", checker.quote(written.span)),
       did_you_mean(written.text, names,
                    fmt::format("write one of {}; `[path]` is a list", join(names, ", ")))});
  return false;
}

bool has_parameter_type(Checker& checker, const Scope& scope, const Value& value,
                        const Expression& type) {
  const ParameterType* known = find_parameter_type(type);
  if (known == nullptr) return false;
  if (type.kind != Expression::Kind::list) return known->check(checker, scope, value);
  bool fits = checker.spend(4 * value.items().size(), value.span);
  for (const Value& item : value.items()) fits &= known->check(checker, scope, item);
  return fits;
}

}  // namespace policyc::compiler
