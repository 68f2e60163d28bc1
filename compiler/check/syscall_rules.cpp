// A condition is checked once for each syscall and architecture, because positions, widths and
// constants all differ. For socket, `(type & 0xf) in [SOCK_STREAM, SOCK_DGRAM]` becomes
//
//   any_of(argument 1, 32 bits, & 0xf == 1;  argument 1, 32 bits, & 0xf == 2)
#include "compiler/check/syscall_rules.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "compiler/check/evaluate.h"
#include "compiler/check/types.h"
#include "compiler/check/vocabulary.h"
#include "compiler/diagnostics/suggest.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

using Syntax = Expression::Kind;

// The left side of a comparison.
struct TestedArgument {
  SyscallArgument argument;
  bool is_raw = false;  // named by its position
  std::uint64_t mask = 0;

  [[nodiscard]] std::uint64_t all_bits() const { return ~0ULL >> (64 - argument.bits); }
};

Condition never() { return {.kind = Condition::Kind::any_of}; }

Condition joined(Condition::Kind kind, std::vector<Condition> operands) {
  if (operands.size() == 1 && kind != Condition::Kind::negation) return std::move(operands[0]);
  return {.kind = kind, .operands = std::move(operands)};
}

class ConditionChecker {
 public:
  ConditionChecker(Checker& checker, const Scope& scope, const Syscall& call,
                   Architecture architecture)
      : checker_(&checker), scope_(&scope), call_(&call), architecture_(architecture) {}

  Condition check(const Expression& expression) {
    if (!checker_->spend(2, expression.span)) return never();
    switch (expression.kind) {
      case Syntax::all_of:
        return check_all(Condition::Kind::all_of, expression);
      case Syntax::any_of:
        return check_all(Condition::Kind::any_of, expression);
      case Syntax::negation:
        return check_all(Condition::Kind::negation, expression);
      case Syntax::comparison:
        return check_comparison(expression);
      case Syntax::broken:
        return never();
      default:
        return refuse({Code::bad_condition, expression.span, "this is not a comparison",
                       fmt::format("compare it with a value, as in `({}) != 0`",
                                   checker_->quote(expression.span))});
    }
  }

 private:
  Condition refuse(Diagnostic diagnostic) {
    checker_->report(std::move(diagnostic));
    return never();
  }

  Condition check_all(Condition::Kind kind, const Expression& expression) {
    std::vector<Condition> operands;
    operands.reserve(expression.operands.size());
    for (const Expression& operand : expression.operands) operands.push_back(check(operand));
    return joined(kind, std::move(operands));
  }

  Condition check_comparison(const Expression& expression) {
    const auto subject = find_subject(expression.operands[0]);
    if (!subject) return never();
    const Value right = evaluate(*checker_, *scope_, expression.operands[1]);
    if (!check_not_hiding(*checker_, right)) return never();
    if (const auto comparison = find_comparison(expression.text)) {
      return compare(*subject, *comparison, right);
    }
    std::vector<Condition> alternatives;
    for (const Value& item : right.items()) {
      if (!checker_->spend(3, expression.span)) break;
      alternatives.push_back(item.kind == Value::Kind::range
                                 ? within_range(*subject, item)
                                 : compare(*subject, Comparison::equal, item));
    }
    return joined(Condition::Kind::any_of, std::move(alternatives));
  }

  Condition within_range(const TestedArgument& subject, const Value& range) {
    const Value& least = range.parts->front();
    const Value& most = range.parts->back();
    const auto low = number_for(subject, least);
    const auto high = number_for(subject, most);
    if (low && high && *low > *high) {
      return refuse(
          {Code::out_of_range, range.span, "this range is empty", "write the smaller end first"});
    }
    return joined(Condition::Kind::all_of, {compare(subject, Comparison::greater_or_equal, least),
                                            compare(subject, Comparison::less_or_equal, most)});
  }

  std::optional<TestedArgument> find_subject(const Expression& expression) {
    if (expression.kind == Syntax::name) return find_argument(expression);
    if (expression.kind != Syntax::bit_and) {
      refuse({Code::bad_condition, expression.span, "a comparison must start with an argument",
              "write `argument == value`, or `argument & (A | B) == value`"});
      return std::nullopt;
    }
    auto subject = find_subject(expression.operands[0]);
    if (!subject) return std::nullopt;
    if (subject->argument.is_pointer) {
      refuse_pointer(*subject, expression.span);
      return std::nullopt;
    }
    for (const Expression& operand : std::span(expression.operands).subspan(1)) {
      const Value mask = evaluate(*checker_, *scope_, operand);
      if (!check_not_hiding(*checker_, mask)) return std::nullopt;
      const auto flags = flags_for(*subject, mask);
      if (!flags) return std::nullopt;
      Integer bits = flags->value[architecture_].value_or(0);
      // A mask for the whole register may cover more than the kernel reads.
      const Integer read = bits & subject->all_bits();
      if (subject->is_raw && bits <= UINT64_MAX && read != 0) bits = read;
      if (!fits(*subject, bits, mask.span, false)) return std::nullopt;
      subject->mask &= static_cast<std::uint64_t>(bits);
    }
    return subject;
  }

  std::optional<TestedArgument> find_argument(const Expression& name) {
    const auto* raw = std::ranges::find(raw_argument_names, name.text);
    if (raw != raw_argument_names.end()) {
      return subject_at(static_cast<std::uint8_t>(raw - raw_argument_names.begin()));
    }
    for (const SyscallArgument& argument : call_->arguments) {
      if (argument.name == name.text)
        return TestedArgument{argument, false, low_bits(argument.bits)};
    }
    report_unknown_argument(name);
    return std::nullopt;
  }

  [[nodiscard]] TestedArgument subject_at(std::uint8_t position) const {
    const SyscallArgument* read = argument_at(*call_, position);
    const std::uint8_t bits = read != nullptr ? read->bits : 64;
    return TestedArgument{{raw_argument_names.at(position), position, bits}, true, low_bits(bits)};
  }

  [[nodiscard]] std::vector<std::string> argument_names() const {
    std::vector<std::string> names;
    for (const SyscallArgument& argument : call_->arguments) names.emplace_back(argument.name);
    return names;
  }

  [[nodiscard]] std::string arguments_text() const {
    return call_->arguments.empty() ? "it takes no arguments"
                                    : "its arguments are " + join(argument_names(), ", ");
  }

  void report_unknown_argument(const Expression& name) {
    std::string hint = arguments_text();
    if (find_constant(name.text) != nullptr) hint = "write the argument first, then the constant";
    refuse({Code::unknown_argument, name.span,
            fmt::format("`{}` has no argument `{}`", call_->name, checker_->quote(name.span)),
            did_you_mean(name.text, argument_names(), hint)});
  }

  Condition refuse_pointer(const TestedArgument& subject, Span span) {
    return refuse({Code::bad_condition, span,
                   fmt::format("`{}` is a pointer, and a filter cannot see what it points to",
                               subject.argument.name),
                   "compare it only with `== null` or `!= null`; paths belong in `filesystem`"});
  }

  std::optional<Flags> flags_for(const TestedArgument& subject, const Value& value) {
    const auto flags = as_flags(*checker_, *scope_, value);
    const std::string_view family = subject.argument.family;
    if (!flags || flags->family.empty() || subject.is_raw || flags->family == family) return flags;
    if (call_->name == "clone" && joint_family(family, flags->family) == family) return flags;
    refuse({Code::type_mismatch, value.span,
            fmt::format("`{}` is of the family \"{}\", which does not fit `{}` of `{}`",
                        checker_->quote(value.span), flags->family, subject.argument.name,
                        call_->name),
            family.empty()
                ? "write a plain number"
                : fmt::format("write a number, or a constant of the family \"{}\" such as `{}`",
                              family, constant_names(family).at(0))});
    return std::nullopt;
  }

  // None after an error, and for a constant that this architecture lacks.
  std::optional<Integer> number_for(const TestedArgument& subject, const Value& value) {
    if (subject.argument.is_pointer) return std::nullopt;
    const auto flags = flags_for(subject, value);
    return flags ? flags->value[architecture_] : std::nullopt;
  }

  // `arg0 == AT_FDCWD` and `arg0 == 0xffffffffffffff9c` both name the 32 bits of -100.
  [[nodiscard]] bool spells_negative(const TestedArgument& subject, Integer number) const {
    const SyscallArgument* read = argument_at(*call_, subject.argument.position);
    if (!subject.is_raw || read == nullptr || number > UINT64_MAX) return false;
    if (number < 0 && !read->is_signed) return false;
    const std::int64_t value = sign_extended(static_cast<std::uint64_t>(number), read->bits);
    return value < 0 && (number == value || number == static_cast<std::uint64_t>(value));
  }

  // Where only the bits matter, a signed argument also takes their unsigned spelling.
  bool fits(const TestedArgument& subject, Integer number, Span span, bool is_ordered) {
    const SyscallArgument& argument = subject.argument;
    const Integer half = Integer{1} << (argument.bits - 1);
    const Integer least = argument.is_signed ? -half : 0;
    const Integer most = (argument.is_signed && is_ordered ? half : 2 * half) - 1;
    if (number >= least && number <= most) return true;
    refuse({Code::out_of_range, span,
            fmt::format("{} does not fit `{}` of `{}`, which is {} {}-bit number", number,
                        argument.name, call_->name, argument.is_signed ? "a signed" : "an unsigned",
                        argument.bits),
            fmt::format("write a value from {} to {:#x}", least, most)});
    return false;
  }

  Condition compare(const TestedArgument& subject, Comparison comparison, const Value& value) {
    if (value.is_unknown()) return never();
    const bool is_ordered = comparison != Comparison::equal && comparison != Comparison::not_equal;
    const bool is_null = value.kind == Value::Kind::null && !is_ordered;
    if (is_null && (subject.argument.is_pointer || subject.is_raw))
      return test(subject, comparison, 0);
    if (subject.argument.is_pointer) return refuse_pointer(subject, value.span);

    const auto flags = flags_for(subject, value);
    if (!flags) return never();
    const auto number = flags->value[architecture_];
    if (!number && is_ordered) {
      return refuse({Code::bad_condition, value.span,
                     fmt::format("`{}` has no value on {}", checker_->quote(value.span),
                                 to_string(architecture_)),
                     "compare it with `==`, or write a number"});
    }
    // No argument ever equals a constant that the architecture lacks.
    if (!number) return comparison == Comparison::equal ? never() : Condition{};
    const bool is_negative_spelling = !is_ordered && spells_negative(subject, *number);
    if (!is_negative_spelling && !fits(subject, *number, value.span, is_ordered)) return never();
    const std::uint64_t bits = static_cast<std::uint64_t>(*number) & subject.all_bits();
    if (!is_ordered && (bits & ~subject.mask) != 0) {
      return refuse(
          {Code::bad_condition, value.span,
           fmt::format("{:#x} has bits outside the mask {:#x}, so the two are never equal", bits,
                       subject.mask),
           "widen the mask, or change the value"});
    }
    return test(subject, comparison, bits);
  }

  static Condition test(const TestedArgument& subject, Comparison comparison, std::uint64_t value) {
    const SyscallArgument& argument = subject.argument;
    return {
        Condition::Kind::test,
        {argument.position, argument.bits, argument.is_signed, subject.mask, comparison, value}};
  }

  Checker* checker_;
  const Scope* scope_;
  const Syscall* call_;
  Architecture architecture_;
};

}  // namespace

std::optional<Comparison> find_comparison(std::string_view sign) {
  static constexpr std::array<std::string_view, 6> signs{"==", "!=", "<", "<=", ">", ">="};
  const auto* found = std::ranges::find(signs, sign);
  if (found == signs.end()) return std::nullopt;
  return static_cast<Comparison>(found - signs.begin());
}

Condition check_condition(Checker& checker, const Scope& scope, const Expression& condition,
                          const Syscall& call, Architecture architecture) {
  return ConditionChecker(checker, scope, call, architecture).check(condition);
}

CallSet check_calls(const Site& site, const Expression& names,
                    const std::optional<Expression>& condition, Sense sense) {
  const Value listed = evaluate(site.checker, site.scope(), names);
  CallSet calls;
  if (!check_not_hiding(site.checker, listed)) return calls;
  std::unordered_set<std::string_view> seen;
  for (const Value& name : listed.items()) {
    if (!site.checker.spend(6, names.span)) break;
    if (!check_syscall(site.checker, site.scope(), name) || !seen.insert(name.text).second)
      continue;
    for (const Architecture architecture : all_architectures) {
      const Syscall* call = find_syscall(architecture, name.text);
      if (call == nullptr) continue;
      Condition written =
          condition ? check_condition(site.checker, site.scope(), *condition, *call, architecture)
                    : Condition{};
      calls[architecture].push_back(
          as_the_kernel_reads(std::move(written), {architecture, *call}, sense));
    }
  }
  return calls;
}

void add_syscall_rule(const Site& site, const Statement& statement, Effect effect) {
  const std::string example = fmt::format("{} [name, name] if condition{}", statement.keyword.text,
                                          effect == Effect::deny ? " with EPERM" : "");
  const Form form{.example = example,
                  .least_arguments = 1,
                  .allows_condition = true,
                  .allows_refusal = effect == Effect::deny};
  if (!site.checker.has_form(statement, form)) return;
  SyscallRule rule{.effect = effect,
                   .calls = check_calls(site, statement.arguments[0], statement.condition,
                                        effect == Effect::allow ? Sense::permits : Sense::refuses),
                   .origin = site.checker.origin_of(statement)};
  if (statement.refusal) {
    rule.error_number = as_error_number(site.checker, site.scope(),
                                        evaluate(site.checker, site.scope(), *statement.refusal));
  }
  site.draft.policy.syscalls.rules.push_back(std::move(rule));
}

}  // namespace policyc::compiler
