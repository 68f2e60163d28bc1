// Each thing that a condition reads (`exit`, `output.report.rows`) becomes a variable. While it is
// compared only with literals, a few values stand for all: each literal, its neighbours, one of
// every other kind, and absence. The runtime's own `judge` tries every combination.
//
// `rows >= 0` does not imply `rows >= 1`: among -1, 0, 1, 2 and the rest, 0 tells them apart.
#include "compiler/review/implication.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "runtime/base/text.h"
#include "runtime/rules/postconditions/judge.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t combination_limit = 50'000;
constexpr long double largest_exit = 255;

using Value = std::optional<Json>;  // none: it is missing

bool is_variable(const Term& term) {
  using enum Operation;
  const Operation operation = term.operation;
  return operation == output || operation == Operation::exit || operation == denials ||
         operation == network_requests || operation == member || operation == length;
}

std::string text_of(const Json& value) {
  return value.if_integer() ? std::to_string(*value.if_integer()) : canonical_json(value);
}

std::string variable_name(const Term& term) {
  switch (term.operation) {
    case Operation::output:
      return "output." + *term.value.if_string();
    case Operation::exit:
      return "exit";
    case Operation::denials:
      return "denials";
    case Operation::network_requests:
      return "network.requests";
    case Operation::length:
      return "length(" + variable_name(term.operands[0]) + ")";
    case Operation::member:
      return variable_name(term.operands[0]) + "[" + variable_name(term.operands[1]) + "]";
    default:
      return text_of(term.value);
  }
}

bool contains(const Term& whole, const Term& part) {
  return whole == part || std::ranges::any_of(whole.operands, [&](const Term& operand) {
           return contains(operand, part);
         });
}

Json json_number(long double number) {
  const bool fits = number >= -0x1p63L && number < 0x1p63L;
  if (fits && number == std::floor(number)) return static_cast<std::int64_t>(number);
  const long double largest = std::numeric_limits<double>::max();
  return static_cast<double>(std::clamp(number, -largest, largest));
}

struct Variable {
  Term term;
  std::vector<Json> literals{};  // that it is compared with

  // Whole numbers first, for they make the better examples.
  [[nodiscard]] std::vector<long double> numbers() const {
    std::set<long double> marks{0};
    for (const Json& literal : literals) {
      if (literal.is_number()) marks.insert(literal.number());
    }
    std::set<long double> all = marks;
    long double previous = *marks.begin();
    for (const long double mark : marks) {
      all.insert({std::ceil(mark) - 1, std::floor(mark) + 1, (previous + mark) / 2});
      if (std::abs(mark) >= 0x1p53L) all.insert(2 * mark);
      previous = mark;
    }
    std::vector<long double> sorted(all.begin(), all.end());
    std::ranges::stable_sort(sorted, {}, [](long double number) {
      return std::pair(number != std::floor(number), std::abs(number));
    });
    return sorted;
  }

  [[nodiscard]] std::vector<Value> values() const {
    const Operation operation = term.operation;
    const bool is_any_json = operation == Operation::output || operation == Operation::member;
    std::vector<Value> found;
    for (const long double number : numbers()) {
      const bool is_count = number >= 0 && number == std::floor(number) &&
                            (operation != Operation::exit || number <= largest_exit);
      if (is_any_json || is_count) found.emplace_back(json_number(number));
    }
    if (is_any_json) {
      std::string other = "x";
      while (std::ranges::find(literals, Json(other)) != literals.end()) other += 'x';
      for (const Json& literal : literals) {
        if (!literal.is_number()) found.emplace_back(literal);
      }
      found.insert(found.end(), {Json(other), Json(true), Json(false), Json(),
                                 Json(Json::Array{other}), Json(Json::Object{{other, other}})});
    }
    if (is_any_json || operation == Operation::length) found.emplace_back();
    return found;
  }
};

// A condition in which variable N is read as the output "N".
struct Formula {
  Postcondition condition{};
  std::set<std::size_t> variables{};
  bool is_simple = true;  // no variable is compared with another
};

class Problem {
 public:
  Formula formula_of(const Term& term) {
    Formula formula;
    formula.condition.test = abstracted(term, {}, formula);
    return formula;
  }

  std::optional<Counterexample> search(const std::vector<const Formula*>& premises,
                                       const Formula& goal, const std::set<std::size_t>& used) {
    std::vector<std::pair<std::size_t, std::vector<Value>>> choices;
    std::size_t combinations = 1;
    for (const std::size_t variable : used) {
      combinations *= choices.emplace_back(variable, variables_[variable].values()).second.size();
      if (combinations > combination_limit) return Counterexample{};
    }
    for (std::size_t combination = 0; combination < combinations; ++combination) {
      std::map<std::string, Json> values;
      std::size_t rest = combination;
      for (const auto& [variable, options] : choices) {
        const Value& value = options[rest % options.size()];
        if (value) values.emplace(std::to_string(variable), *value);
        rest /= options.size();
      }
      const auto holds = [&](const Formula* formula) {
        return judge(formula->condition, {}, values).holds;
      };
      if (!holds(&goal) && std::ranges::all_of(premises, holds)) {
        return Counterexample{describe(values, used), are_independent(used)};
      }
    }
    return std::nullopt;
  }

 private:
  Term abstracted(const Term& term, const std::vector<Term>& siblings, Formula& formula) {
    if (is_variable(term)) return reading_of(term, siblings, formula);
    const bool compares =
        term.operation != Operation::all_of && term.operation != Operation::any_of;
    if (compares && std::ranges::count_if(term.operands, is_variable) > 1)
      formula.is_simple = false;
    Term copy{term.operation, term.value};
    for (const Term& operand : term.operands) {
      copy.operands.push_back(abstracted(operand, term.operands, formula));
    }
    return copy;
  }

  Term reading_of(const Term& term, const std::vector<Term>& siblings, Formula& formula) {
    const auto index = static_cast<std::size_t>(
        std::ranges::find(variables_, term, &Variable::term) - variables_.begin());
    if (index == variables_.size()) variables_.push_back({term});
    for (const Term& sibling : siblings) {
      if (sibling.operation == Operation::literal)
        variables_[index].literals.push_back(sibling.value);
    }
    formula.variables.insert(index);
    return {Operation::output, std::to_string(index)};
  }

  [[nodiscard]] std::string describe(const std::map<std::string, Json>& values,
                                     const std::set<std::size_t>& used) const {
    std::vector<std::string> parts;
    for (const std::size_t variable : used) {
      const auto value = values.find(std::to_string(variable));
      parts.push_back(fmt::format("{} is {}", variable_name(variables_[variable].term),
                                  value == values.end() ? "missing" : text_of(value->second)));
    }
    return join(parts, " and ");
  }

  // `length(x)` and `x[0]` cannot take their values freely.
  [[nodiscard]] bool are_independent(const std::set<std::size_t>& used) const {
    const auto base_of = [](const Term& term) -> const Term& {
      // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): either is part of a variable
      return term.operation == Operation::length ? term.operands[0] : term;
    };
    return std::ranges::all_of(used, [&](std::size_t index) {
      const Term& own = variables_[index].term;
      return std::ranges::none_of(variables_, [&](const Variable& other) {
        return &other.term != &own &&
               (contains(other.term, base_of(own)) || contains(own, base_of(other.term)));
      });
    });
  }

  std::vector<Variable> variables_;
};

// The premises that share a variable with `used`, directly or through each other. It grows by
// theirs.
std::vector<std::size_t> connected(const std::vector<Formula>& premises,
                                   std::set<std::size_t>& used) {
  std::set<std::size_t> chosen;
  for (std::size_t known = 0; known != used.size();) {
    known = used.size();
    for (std::size_t index = 0; index < premises.size(); ++index) {
      const auto& variables = premises[index].variables;
      if (std::ranges::none_of(variables, [&](std::size_t one) { return used.contains(one); })) {
        continue;
      }
      chosen.insert(index);
      used.insert(variables.begin(), variables.end());
    }
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace

std::optional<Counterexample> refute(const std::vector<Term>& premises, const Term& goal) {
  if (std::ranges::find(premises, goal) != premises.end()) return std::nullopt;
  Problem problem;
  const Formula target = problem.formula_of(goal);
  std::vector<Formula> formulas;
  formulas.reserve(premises.size());
  for (const Term& premise : premises) formulas.push_back(problem.formula_of(premise));

  std::set<std::size_t> used = target.variables;
  const std::vector<std::size_t> bearing = connected(formulas, used);
  // Leaving out a premise can only add counterexamples, so a proof still stands.
  std::vector<const Formula*> simple;
  for (const std::size_t index : bearing) {
    if (formulas[index].is_simple) simple.push_back(&formulas[index]);
  }
  auto found = problem.search(simple, target, used);
  if (!found && !target.is_simple) found.emplace();
  if (!found) return std::nullopt;
  found->certain = found->certain && simple.size() == bearing.size();
  found->premises = bearing;
  return found;
}

}  // namespace policyc::compiler
