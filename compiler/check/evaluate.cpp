#include "compiler/check/evaluate.h"

#include "compiler/check/modules.h"
#include "compiler/check/numbers.h"
#include "compiler/check/types.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/model/settings.h"

namespace policyc::compiler {
namespace {

using Kind = Value::Kind;
using Syntax = Expression::Kind;

constexpr std::size_t evaluation_depth_limit = 256;
constexpr std::uint64_t steps_per_value = 4;

class Evaluator {
 public:
  Evaluator(Checker& checker, const Scope& scope) : checker_(&checker), scope_(&scope) {}

  Value value_of(const Expression& expression) {
    if (!checker_->spend(steps_per_value, expression.span)) return {};
    if (checker_->evaluation_depth >= evaluation_depth_limit) {
      return refuse({Code::compiler_limit, expression.span,
                     fmt::format("constants are nested more than {} deep", evaluation_depth_limit),
                     "define this one more directly"});
    }
    ++checker_->evaluation_depth;
    Value value = by_kind(expression);
    --checker_->evaluation_depth;
    if (value.span.source == SourceId::none) value.span = expression.span;
    return value;
  }

 private:
  Value refuse(Diagnostic diagnostic) {
    checker_->report(std::move(diagnostic));
    return {};
  }

  Value by_kind(const Expression& expression) {
    switch (expression.kind) {
      case Syntax::broken:
        return {};
      case Syntax::name:
        return name(expression);
      case Syntax::string:
        return {
            .kind = Kind::string, .written_in = expression.span.source, .text = expression.text};
      case Syntax::number:
        return number(expression);
      case Syntax::list:
        return list(expression);
      case Syntax::range:
        return range(expression);
      case Syntax::member:
        return member(expression);
      case Syntax::minus:
        return minus(expression);
      case Syntax::bit_and:
      case Syntax::bit_or:
        return bits(expression);
      default:
        return refuse({Code::type_mismatch, expression.span,
                       "expected a value, found a condition or a call",
                       "write a number, string, name or list; conditions belong after `if`, and "
                       "in `expect`"});
    }
  }

  Value number(const Expression& expression) {
    auto value = parse_number(expression.text, expression.span);
    return value ? *value : refuse(std::move(value.error()));
  }

  Value name(const Expression& expression) {
    const std::string_view text = expression.text;
    if (text == "true" || text == "false") return {.number = text == "true", .kind = Kind::boolean};
    if (text == "null") return {.kind = Kind::null};
    const auto declaration = find_declaration(*scope_, text);
    if (!declaration) return {.kind = Kind::name, .text = text};
    // A parameter's value keeps its own span, so that errors point at the argument.
    const auto parameter = scope_->parameters.find(text);
    Value value = parameter != scope_->parameters.end()
                      ? parameter->second.second
                      : constant(*scope_->module, scope_->module->constants.at(text), expression);
    // `log = log` is plain, but `const reject = discard` would make a setting say its opposite.
    const bool swaps_choice = is_choice_word(text) && value.kind == Kind::name &&
                              is_choice_word(value.text) && value.text != text;
    if (is_syscall_word(text) || swaps_choice) value.hiding = {expression.span, *declaration};
    return value;
  }

  Value constant(Module& module, Constant& found, const Expression& use) {
    if (found.is_being_evaluated) {
      return refuse({Code::definition_cycle, use.span,
                     fmt::format("`{}` is defined through itself", use.text),
                     "give it a value that does not depend on it, or rename it"});
    }
    Value value = evaluate_constant(*checker_, module, found);
    value.span = use.span;
    return value;
  }

  Value member(const Expression& expression) {
    Module* module =
        find_import(*checker_, *scope_->module, expression.operands[0], expression.span);
    if (module == nullptr) return {};
    const auto found = module->constants.find(expression.text);
    if (found != module->constants.end()) return constant(*module, found->second, expression);
    if (module->has_lost_names || !checker_->is_worth_reporting(expression.span)) return {};
    return refuse(
        {Code::unknown_name, expression.span,
         fmt::format("{} has no constant `{}`", module->name, expression.text),
         did_you_mean(expression.text, names_in(module->constants),
                      "name a `const` that it declares; a profile is merged with `use`")});
  }

  Value list(const Expression& expression) {
    Value result{.kind = Kind::list};
    std::vector<Value> items;
    for (const Expression& operand : expression.operands) {
      const Value value = value_of(operand);
      const auto spliced = value.items();
      if (!checker_->spend(steps_per_value * spliced.size(), operand.span)) return {};
      items.insert(items.end(), spliced.begin(), spliced.end());
      if (!result.hiding) result.hiding = value.hiding;
    }
    return with_parts(result, std::move(items));
  }

  Value range(const Expression& expression) {
    const Value least = value_of(expression.operands[0]);
    const Value most = value_of(expression.operands[1]);
    if (least.is_unknown() || most.is_unknown()) return {};
    for (const Value& end : {least, most}) {
      const bool is_stray_word = end.kind == Kind::name && !is_syscall_word(end.text);
      if (end.kind == Kind::list || end.kind == Kind::range || end.kind == Kind::string ||
          is_stray_word) {
        report_mismatch(*checker_, *scope_, end, "one end of a range", "write it as `1..3`");
        return {};
      }
    }
    return with_parts({.kind = Kind::range, .hiding = least.hiding ? least.hiding : most.hiding},
                      {least, most});
  }

  Value minus(const Expression& expression) {
    Value value = value_of(expression.operands[0]);
    if (!value.is_number() && value.kind != Kind::size && value.kind != Kind::duration) {
      report_mismatch(*checker_, *scope_, value, "a number after `-`", "remove the `-`");
      return {};
    }
    value.number = -value.number;
    value.span = expression.span;
    return value;
  }

  Value bits(const Expression& expression) {
    std::optional<Flags> result;
    std::optional<Hiding> hiding;
    bool is_known = true;
    for (const Expression& operand : expression.operands) {
      const Value value = value_of(operand);
      if (!hiding) hiding = value.hiding;
      const auto flags = as_flags(*checker_, *scope_, value);
      if (flags && result && !joint_family(flags->family, result->family)) {
        return refuse({Code::type_mismatch, operand.span,
                       fmt::format("`{}` is of the family \"{}\", not \"{}\"",
                                   checker_->quote(operand.span), flags->family, result->family),
                       "join constants of one family"});
      }
      if (!flags) {
        is_known = false;
      } else {
        result = result ? combine(*result, *flags, expression.kind == Syntax::bit_or) : *flags;
      }
    }
    if (!is_known) return {};
    Value value = to_value(*result);
    value.hiding = hiding;
    return value;
  }

  Checker* checker_;
  const Scope* scope_;
};

// A misspelt word in a constant is an error even if nothing uses the constant.
Value without_unknown_words(Checker& checker, const Scope& scope, Value value) {
  const auto is_known = [&](const Value& item) {
    if (item.kind != Kind::name || is_syscall_word(item.text) || is_choice_word(item.text)) {
      return true;
    }
    if (!checker.is_worth_reporting(item.span)) return false;
    std::vector<std::string_view> candidates = declared_names(scope);
    for (const auto& words : {syscall_names(), error_names(), constant_names("")}) {
      candidates.insert(candidates.end(), words.begin(), words.end());
    }
    report_unknown_name(checker, item, candidates,
                        "declare it with `const`, or put text in quotes");
    return false;
  };
  if (value.kind != Kind::list) return is_known(value) ? value : Value{};
  std::vector<Value> items = *value.parts;
  for (Value& item : items) {
    if (!is_known(item)) item = {};
  }
  return with_parts(std::move(value), std::move(items));
}

}  // namespace

Value evaluate(Checker& checker, const Scope& scope, const Expression& expression) {
  return Evaluator(checker, scope).value_of(expression);
}

Value evaluate_constant(Checker& checker, Module& module, Constant& constant) {
  if (constant.definition == nullptr) return {};
  if (!constant.value) {
    const Scope scope{&module};
    constant.is_being_evaluated = true;
    const Value value = evaluate(checker, scope, *constant.definition);
    constant.value = module.is_standard ? value : without_unknown_words(checker, scope, value);
    constant.is_being_evaluated = false;
  }
  return *constant.value;
}

Module* find_import(Checker& checker, const Module& module, const Expression& alias,
                    std::optional<Span> value) {
  const auto found = module.imports.find(alias.text);
  if (alias.kind == Syntax::name && found != module.imports.end()) return found->second.module;
  if (module.has_lost_imports || !checker.is_worth_reporting(alias.span)) return nullptr;
  const std::string name = checker.quote(alias.span);
  std::string hint = did_you_mean(
      name, names_in(module.imports),
      (value ? fmt::format("if it is text, write `\"{}\"`; if not, ", checker.quote(*value)) : "") +
          "add `import \"./file.policy\" as NAME` at the top of the file");
  for (const StandardModule& standard : standard_modules()) {
    if (standard.name != alias.text) continue;
    hint = module.imports.contains(alias.text)
               ? fmt::format("remove `std.`, and write just `{}`", alias.text)
               : fmt::format("add `import std.{0}` at the top of the file, and write `{0}.NAME`",
                             alias.text);
  }
  checker.report({Code::unknown_name, alias.span, fmt::format("`{}` is not imported", name), hint});
  return nullptr;
}

std::optional<Span> find_declaration(const Scope& scope, std::string_view name) {
  if (const auto found = scope.parameters.find(name); found != scope.parameters.end()) {
    return found->second.first;
  }
  const auto found = scope.module->constants.find(name);
  if (found == scope.module->constants.end()) return std::nullopt;
  return found->second.name;
}

std::vector<std::string_view> declared_names(const Scope& scope) {
  std::vector<std::string_view> names = names_in(scope.module->constants);
  for (const auto& parameter : scope.parameters) names.push_back(parameter.first);
  return names;
}

}  // namespace policyc::compiler
