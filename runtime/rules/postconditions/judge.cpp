#include "runtime/rules/postconditions/judge.h"

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t shown_text_limit = 80;
constexpr std::size_t shown_value_limit = 8;

std::string describe(JsonView value) {
  if (value.is_array()) return "an array of " + count_of(value.part_count(), "item");
  if (value.is_object()) return "an object";
  if (value.is_string()) return '"' + printable(shortened(value.text(), shown_text_limit)) + '"';
  return shortened(to_string(value), shown_text_limit);
}

// A value, and how a policy would name it. A literal or the result of a test has no name.
struct Operand {
  JsonView value;
  std::string name{};
};
using Operands = std::vector<Operand>;

std::string account_of(const Operand& operand) {
  return (operand.name.empty() ? "a value" : operand.name) + " is " + describe(operand.value);
}

Failure wrong_kind(const Operand& operand, std::string_view wanted) {
  return fail("{}, not {}", account_of(operand), wanted);
}

bool takes_operand_count(Operation operation, std::size_t count) {
  using enum Operation;
  switch (operation) {
    case literal:
    case output:
    case Operation::exit:
    case denials:
    case network_requests:
      return count == 0;
    case length:
    case negation:
      return count == 1;
    case in_range:
      return count == 3;
    case in_list:
    case all_of:
    case any_of:
      return count >= 1;
    default:
      return count == 2;
  }
}

Result<Operand> member_of(const Operand& whole, const Operand& key) {
  std::optional<JsonView> part;
  std::string name;
  if (key.value.is_string()) {
    if (!whole.value.is_object()) return wrong_kind(whole, "an object");
    name = whole.name + '.' + printable(shortened(key.value.text(), shown_text_limit));
    part = whole.value.find(key.value.text());
  } else if (const std::optional<std::int64_t> index = key.value.integer()) {
    if (!whole.value.is_array()) return wrong_kind(whole, "an array");
    name = fmt::format("{}[{}]", whole.name, *index);
    const auto position = static_cast<std::size_t>(*index);
    if (position < whole.value.part_count()) part = whole.value.part(position);
  } else {
    return wrong_kind(key, "a name or an index");
  }
  if (!part) return fail("{} is missing", name);
  return Operand{*part, name};
}

Result<std::size_t> length_of(const Operand& operand) {
  const JsonView value = operand.value;
  if (value.is_array() || value.is_object() || value.is_string()) return value.length();
  return wrong_kind(operand, "an array, an object or a string");
}

// Anything may be compared with a written `null`. Other kinds must agree, so that `count != 0` does
// not hold of "0".
bool are_comparable(const Operand& left, const Operand& right) {
  const auto is_written_null = [](const Operand& operand) {
    return operand.name.empty() && operand.value.is_null();
  };
  return left.value.kind_name() == right.value.kind_name() || is_written_null(left) ||
         is_written_null(right);
}

// Does the first operand equal one of the others?
Result<bool> equals_any(const Operands& operands) {
  const Operand& subject = operands.front();
  bool comparable = operands.size() == 1;
  for (auto candidate = operands.begin() + 1; candidate != operands.end(); ++candidate) {
    if (subject.value == candidate->value) return true;
    comparable = comparable || are_comparable(subject, *candidate);
  }
  if (comparable) return false;
  const bool reversed = subject.name.empty();
  return fail("{}, which cannot be compared with {}", account_of(operands[reversed ? 1 : 0]),
              describe(operands[reversed ? 0 : 1].value));
}

Result<bool> is_ordered(Operation operation, const Operands& operands) {
  for (const Operand& operand : operands) {
    if (!operand.value.is_number()) return wrong_kind(operand, "a number");
  }
  const JsonView left = operands[0].value;
  const JsonView right = operands[1].value;
  switch (operation) {
    case Operation::less:
      return left < right;
    case Operation::less_or_equal:
      return left <= right;
    case Operation::greater:
      return left > right;
    case Operation::greater_or_equal:
      return left >= right;
    default:
      return right <= left && left <= operands[2].value;
  }
}

Result<std::size_t> count_true(const Operands& operands) {
  std::size_t count = 0;
  for (const Operand& operand : operands) {
    if (!operand.value.is_bool()) return wrong_kind(operand, "true or false");
    if (operand.value.is_true()) ++count;
  }
  return count;
}

Result<bool> passes(Operation operation, const Operands& operands) {
  switch (operation) {
    case Operation::equal:
    case Operation::in_list:
      return equals_any(operands);
    case Operation::not_equal:
      return !TRY(equals_any(operands));
    case Operation::negation:
      return TRY(count_true(operands)) == 0;
    case Operation::all_of:
      return TRY(count_true(operands)) == operands.size();
    case Operation::any_of:
      return TRY(count_true(operands)) > 0;
    default:
      return is_ordered(operation, operands);
  }
}

// Every operand is evaluated, even when another settles the answer, so their order never matters.
class Evaluator {
 public:
  Evaluator(const JobFacts& facts, const std::map<std::string, JsonDocument>& outputs)
      : facts_(facts), outputs_(outputs) {}

  Result<bool> holds(const Term& term) {
    const Operands whole{TRY(evaluate(term))};
    return test(Operation::all_of, whole);
  }

  [[nodiscard]] std::string values_found() const {
    return found_.empty() ? "it is never true" : join(found_, ", ");
  }

 private:
  Result<Operand> evaluate(const Term& term) {
    if (!takes_operand_count(term.operation, term.operands.size())) {
      return fail("the condition is malformed");
    }
    Operands operands;
    for (const Term& operand : term.operands) operands.push_back(TRY(evaluate(operand)));
    switch (term.operation) {
      case Operation::literal:
        return keep(term.value, "");
      case Operation::output:
        return output_named(term.value);
      case Operation::exit:
        return keep(facts_.exit_code, "exit");
      case Operation::denials:
        return keep(facts_.denials, "denials");
      case Operation::network_requests:
        return keep(facts_.network_requests, "network.requests");
      case Operation::member:
        return member_of(operands[0], operands[1]);
      case Operation::length:
        return keep(TRY(length_of(operands[0])), "length(" + operands[0].name + ")");
      default:
        return keep(TRY(test(term.operation, operands)), "");
    }
  }

  Result<bool> test(Operation operation, const Operands& operands) {
    for (const Operand& operand : operands) {
      if (operand.name.empty() || found_.size() == shown_value_limit) continue;
      std::string account = account_of(operand);
      if (std::ranges::find(found_, account) == found_.end()) found_.push_back(std::move(account));
    }
    return passes(operation, operands);
  }

  [[nodiscard]] Result<Operand> output_named(const Json& name) const {
    if (!name.if_string()) return fail("the condition is malformed");
    const std::string shown = "output." + printable(*name.if_string());
    const auto output = outputs_.find(*name.if_string());
    if (output == outputs_.end()) return fail("{} is missing", shown);
    return Operand{output->second.root(), shown};
  }

  Operand keep(const Json& value, std::string name) {
    return {computed_.emplace_back(value).root(), std::move(name)};
  }

  const JobFacts& facts_;
  const std::map<std::string, JsonDocument>& outputs_;
  std::vector<JsonDocument> computed_;  // operands point into them
  std::vector<std::string> found_;
};

}  // namespace

PostconditionResult judge(const Postcondition& condition, const JobFacts& facts,
                          const std::map<std::string, Json>& outputs) {
  return judge_documents(condition, facts, {outputs.begin(), outputs.end()});
}

PostconditionResult judge_documents(const Postcondition& condition, const JobFacts& facts,
                                    const std::map<std::string, JsonDocument>& outputs) {
  Evaluator evaluator(facts, outputs);
  const Result<bool> holds = evaluator.holds(condition.test);
  PostconditionResult result{condition.text, condition.rule, holds.value_or(false)};
  if (!result.holds) result.detail = holds ? evaluator.values_found() : holds.error().message;
  return result;
}

}  // namespace policyc
