// Each term has a set of possible JSON kinds. An output's schema narrows the set as far as `type`,
// `properties`, `items` and local `$ref`s plainly say, and an operation that fits none is an error.
#include "compiler/check/expectations.h"

#include <algorithm>
#include <array>

#include "compiler/check/evaluate.h"
#include "compiler/check/syscall_rules.h"
#include "compiler/check/types.h"
#include "compiler/diagnostics/suggest.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Syntax = Expression::Kind;

// A bundle holds terms as JSON, whose depth is limited.
constexpr std::size_t term_depth_limit = 32;
constexpr std::size_t reference_chain_limit = 8;

using Kinds = unsigned;
constexpr std::array<std::string_view, 6> kind_names{"null",   "boolean", "number",
                                                     "string", "array",   "object"};
constexpr Kinds null_kind = 1, boolean_kind = 2, number_kind = 4, string_kind = 8, array_kind = 16,
                object_kind = 32, any_kind = 63;

std::string describe_kinds(Kinds kinds) {
  std::vector<std::string> names;
  for (std::size_t index = 0; index < kind_names.size(); ++index) {
    if ((kinds >> index & 1U) == 0) continue;
    const std::string_view article = index == 0 ? "" : index < 4 ? "a " : "an ";
    names.push_back(fmt::format("{}{}", article, kind_names[index]));
  }
  return join(names, " or ");
}

Kinds kinds_named(const Json& type) {
  if (const auto* name = type.if_string()) {
    if (*name == "integer") return number_kind;
    return 1U << (std::ranges::find(kind_names, *name) - kind_names.begin());
  }
  Kinds kinds = 0;
  if (const auto* names = type.if_array()) {
    for (const Json& name : *names) kinds |= kinds_named(name);
  }
  return kinds;
}

// Draft 7 ignores whatever stands beside `$ref`, so such a schema says nothing plainly.
const Json* keyword_of(const Json* schema, std::string_view keyword) {
  return schema == nullptr || schema->find("$ref") != nullptr ? nullptr : schema->find(keyword);
}

// An inner `$id` changes what "#" means beneath it.
bool has_inner_id(const Json& value) {
  const auto has_id = [](const Json& inner) {
    return inner.find("$id") != nullptr || has_inner_id(inner);
  };
  if (const auto* items = value.if_array()) return std::ranges::any_of(*items, has_id);
  const auto* members = value.if_object();
  return members != nullptr &&
         std::ranges::any_of(*members, [&](const auto& member) { return has_id(member.second); });
}

// What "#" or "#/$defs/row" names. Null for any other form, which then narrows nothing.
const Json* referred_to(const Json& reference, const Json* root) {
  const std::string* text = reference.if_string();
  if (text == nullptr || text->find_first_of("~%") != std::string::npos) return nullptr;
  const auto names = split(*text, '/');
  if (names.empty() || names.front() != "#") return nullptr;
  for (const std::string_view name : std::span(names).subspan(1)) {
    if (root != nullptr) root = root->find(name);
  }
  return root;
}

struct Typed {
  Term term{};
  Kinds kinds = any_kind;
  const Json* schema = nullptr;
  const Json* root = nullptr;  // of `schema`; null if references are not to be followed
};

Typed described_by(Term term, const Json* schema, const Json* root) {
  for (std::size_t count = 0; count < reference_chain_limit && schema != nullptr; ++count) {
    const Json* reference = schema->find("$ref");
    if (reference == nullptr) break;
    schema = referred_to(*reference, root);
  }
  const Json* type = keyword_of(schema, "type");
  return {std::move(term), type != nullptr ? kinds_named(*type) : any_kind, schema, root};
}

Term apply(Operation operation, std::vector<Term> operands) {
  return {.operation = operation, .operands = std::move(operands)};
}

class TermChecker {
 public:
  TermChecker(Checker& checker, const Draft& draft, const std::vector<OutputBlock>& outputs)
      : checker_(&checker), draft_(&draft), outputs_(&outputs) {}

  Term check_line(const PendingExpectation& line) {
    scope_ = line.scope;
    return operand(*line.statement->value, boolean_kind).term;
  }

 private:
  Typed refuse(Diagnostic diagnostic) {
    checker_->report(std::move(diagnostic));
    return {};
  }

  Typed operand(const Expression& expression, Kinds wanted) {
    if (!checker_->spend(8, expression.span)) return {};
    if (depth_ >= term_depth_limit) {
      return refuse({Code::compiler_limit, expression.span,
                     fmt::format("this expectation is nested more than {} deep", term_depth_limit),
                     "split it into several lines"});
    }
    ++depth_;
    Typed typed = by_kind(expression);
    --depth_;
    return require(std::move(typed), wanted, expression.span);
  }

  Typed require(Typed typed, Kinds wanted, Span span) {
    if ((typed.kinds & wanted) != 0) return typed;
    return refuse(
        {Code::type_mismatch, span,
         fmt::format("expected {}, found {}", describe_kinds(wanted), describe_kinds(typed.kinds)),
         wanted == boolean_kind ? "compare it with a value, as in `exit == 0`"
                                : "use values of one kind; `length(…)` gives a count"});
  }

  Typed by_kind(const Expression& expression) {
    switch (expression.kind) {
      case Syntax::all_of:
        return logic(Operation::all_of, expression);
      case Syntax::any_of:
        return logic(Operation::any_of, expression);
      case Syntax::negation:
        return logic(Operation::negation, expression);
      case Syntax::comparison:
        return {comparison(expression), boolean_kind};
      case Syntax::call:
        return length(expression);
      case Syntax::member:
      case Syntax::index:
        return member(expression);
      default:
        break;
    }
    if (is_built_in(expression, "exit")) return {{Operation::exit}, number_kind};
    if (is_built_in(expression, "denials")) return {{Operation::denials}, number_kind};
    return literal(evaluate(*checker_, *scope_, expression));
  }

  bool is_built_in(const Expression& expression, std::string_view name) {
    if (!expression.is_name(name)) return false;
    if (const auto declaration = find_declaration(*scope_, name)) {
      refuse({Code::hidden_name,
              expression.span,
              fmt::format("`{}` is declared in this file, and hides the built-in name", name),
              "rename the declaration",
              {{*declaration, "it is declared here"}}});
    }
    return true;
  }

  Typed logic(Operation operation, const Expression& expression) {
    Term term{operation};
    for (const Expression& part : expression.operands) {
      term.operands.push_back(operand(part, boolean_kind).term);
    }
    return {std::move(term), boolean_kind};
  }

  Typed literal(const Value& value) {
    if (!checker_->spend(4 + value.text.size() / 16, value.span)) return {};
    switch (value.kind) {
      case Value::Kind::unknown:
        return {};
      case Value::Kind::null:
        return {{}, null_kind};
      case Value::Kind::boolean:
        return {{.value = value.number != 0}, boolean_kind};
      case Value::Kind::string:
        return {{.value = value.text}, string_kind};
      case Value::Kind::integer:
      case Value::Kind::decimal:
      case Value::Kind::size:
      case Value::Kind::duration:
        return number(value);
      case Value::Kind::name: {
        std::vector<std::string_view> names = declared_names(*scope_);
        names.insert(names.end(), {"exit", "denials", "true", "false", "null"});
        report_unknown_name(*checker_, value, names,
                            "test `exit`, `denials` or `output.NAME.field`; put text in quotes");
        return {};
      }
      default:
        report_mismatch(*checker_, *scope_, value, "one value", "test a list or a range with `in`");
        return {};
    }
  }

  Typed number(const Value& value) {
    if (value.number > largest_quantity || -value.number > largest_quantity) {
      return refuse({Code::out_of_range, value.span, "JSON cannot hold this number exactly",
                     "write at most 15 digits"});
    }
    if (value.decimals == 0)
      return {{.value = static_cast<std::int64_t>(value.number)}, number_kind};
    return {{.value = static_cast<double>(value.number) / static_cast<double>(value.denominator())},
            number_kind};
  }

  Term comparison(const Expression& expression) {
    static constexpr std::array operations{Operation::equal,   Operation::not_equal,
                                           Operation::less,    Operation::less_or_equal,
                                           Operation::greater, Operation::greater_or_equal};
    const auto sign = find_comparison(expression.text);
    if (!sign) return membership(expression.operands[0], expression.operands[1]);
    const bool is_ordered = sign != Comparison::equal && sign != Comparison::not_equal;
    Typed left = operand(expression.operands[0], is_ordered ? number_kind : any_kind);
    Typed right = operand(expression.operands[1], is_ordered ? number_kind : left.kinds);
    return apply(operations.at(static_cast<std::size_t>(*sign)),
                 {std::move(left.term), std::move(right.term)});
  }

  Term membership(const Expression& left, const Expression& right) {
    const Value candidates = evaluate(*checker_, *scope_, right);
    const bool is_range = candidates.kind == Value::Kind::range;
    const Typed subject = operand(left, is_range ? number_kind : any_kind);
    Term term = apply(is_range ? Operation::in_range : Operation::in_list, {subject.term});
    for (const Value& item : is_range ? std::span(*candidates.parts) : candidates.items()) {
      term.operands.push_back(
          require(literal(item), is_range ? number_kind : subject.kinds, item.span).term);
    }
    const auto& parts = term.operands;
    const bool is_reversed = is_range && parts[1].value.is_number() && parts[2].value.is_number() &&
                             parts[1].value.number() > parts[2].value.number();
    if (is_reversed || parts.size() == 1) {
      refuse({Code::out_of_range, right.span, "no value is in this",
              is_range ? "write the smaller end first" : "list at least one value"});
    }
    return term;
  }

  Typed length(const Expression& call) {
    if (!call.operands[0].is_name("length") || call.operands.size() != 2) {
      return refuse({Code::bad_expectation, call.span,
                     "the only function is `length`, of one value",
                     "write it as `length(output.report.rows)`"});
    }
    return {apply(Operation::length,
                  {operand(call.operands[1], string_kind | array_kind | object_kind).term}),
            number_kind};
  }

  Typed member(const Expression& expression) {
    const Expression& parent = expression.operands[0];
    const bool is_dotted = expression.kind == Syntax::member;
    if (is_dotted && is_built_in(parent, "output")) return output(expression);
    if (is_dotted && expression.text == "requests" && is_built_in(parent, "network")) {
      return {{Operation::network_requests}, number_kind};
    }
    if (is_dotted && parent.kind == Syntax::name) {
      if (scope_->module->imports.contains(parent.text) || scope_->module->has_lost_imports) {
        return literal(evaluate(*checker_, *scope_, expression));
      }
      return refuse({Code::unknown_name, expression.span,
                     fmt::format("`{}` is not a known name here", checker_->quote(expression.span)),
                     "write `output.NAME.field` or `network.requests`"});
    }
    const Typed key = is_dotted ? Typed{{.value = expression.text}, string_kind}
                                : operand(expression.operands[1], string_kind | number_kind);
    Kinds containers = 0;
    if ((key.kinds & string_kind) != 0) containers |= object_kind;
    if ((key.kinds & number_kind) != 0) containers |= array_kind;
    Typed container = operand(parent, containers);
    const Json* schema = key.term.operation == Operation::literal
                             ? schema_of_member(container.schema, key.term.value, expression.span)
                             : nullptr;
    return described_by(apply(Operation::member, {std::move(container.term), key.term}), schema,
                        container.root);
  }

  const Json* schema_of_member(const Json* schema, const Json& key, Span span) {
    const std::string* name = key.if_string();
    if (name == nullptr) {
      if (key.is_number() && (key.if_integer() == nullptr || *key.if_integer() < 0)) {
        refuse({Code::out_of_range, span, "an index is a whole number from 0",
                "write `[0]` for the first item"});
      }
      return keyword_of(schema, "prefixItems") != nullptr ? nullptr : keyword_of(schema, "items");
    }
    const Json* properties = keyword_of(schema, "properties");
    if (properties == nullptr || properties->if_object() == nullptr) return nullptr;
    if (const Json* property = properties->find(*name)) return property;
    const Json* others = keyword_of(schema, "additionalProperties");
    if (others != nullptr && *others == Json(false) &&
        keyword_of(schema, "patternProperties") == nullptr) {
      // Suggesting a similar field would quote the schema.
      refuse({Code::unknown_name, span,
              fmt::format("the output's schema allows no field `{}` here", shortened(*name, 60)),
              "check its spelling, or add it to the schema's `properties`"});
    }
    return nullptr;
  }

  Typed output(const Expression& expression) {
    const std::string& name = expression.text;
    const auto block = std::ranges::lower_bound(*outputs_, name, {}, &OutputBlock::name);
    if (block == outputs_->end() || block->name != name) {
      if (draft_->has_lost_blocks) return {};
      std::vector<std::string_view> names;
      for (const OutputBlock& other : *outputs_) names.push_back(other.name);
      return refuse({Code::unknown_name, expression.span,
                     fmt::format("there is no output `{}`", shortened(name, 60)),
                     did_you_mean(name, names, "declare it with `output NAME { … }`")});
    }
    if (block->types.value.empty()) return {};
    if (block->types.value != std::vector{OutputType::json} || block->count.value.most > 1) {
      return refuse({Code::bad_expectation,
                     expression.span,
                     fmt::format("the output `{}` is not one JSON file", name),
                     "give it `type = json` and `count = 1`, or check each file with a `schema`",
                     {{block->origin.span, "it is declared here"}}});
    }
    const auto [entry, is_new] = schemas_.try_emplace(name);
    auto& [schema, root] = entry->second;
    if (is_new && block->schema.value) {
      schema = parse_json(*block->schema.value).value_or(Json());
      root = has_inner_id(schema) ? nullptr : &schema;
    }
    return described_by({Operation::output, name}, &schema, root);
  }

  Checker* checker_;
  const Draft* draft_;
  const std::vector<OutputBlock>* outputs_;
  const Scope* scope_ = nullptr;
  std::map<std::string, std::pair<Json, const Json*>> schemas_;  // by output, with `Typed::root`
  std::size_t depth_ = 0;
};

}  // namespace

std::vector<Expectation> check_expectations(Checker& checker, const Draft& draft,
                                            const std::vector<OutputBlock>& outputs) {
  TermChecker terms(checker, draft, outputs);
  std::vector<Expectation> expectations;
  for (const PendingExpectation& line : draft.expectations) {
    const std::string_view text = checker.sources().text(line.statement->span);
    if (!checker.spend(text.size() / 16, line.statement->span)) break;
    expectations.push_back(
        {on_one_line(text), terms.check_line(line), checker.origin_of(*line.statement)});
  }
  return expectations;
}

void check_expectations_alone(Checker& checker, Draft& draft) {
  draft.has_lost_blocks = true;
  check_expectations(checker, draft, {});
}

}  // namespace policyc::compiler
