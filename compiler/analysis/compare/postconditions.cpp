// Each old postcondition must follow from the new ones together.
#include <algorithm>

#include "compiler/analysis/compare/domains.h"
#include "compiler/analysis/compare/implication.h"
#include "compiler/analysis/pattern_search.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

using Names = std::map<std::string, std::string>;

void add_conjuncts(const Expectation& line, const Term& term, std::vector<Expectation>& parts) {
  if (term.operation != Operation::all_of) {
    parts.push_back({line.text, term, line.origin});
    return;
  }
  for (const Term& operand : term.operands) add_conjuncts(line, operand, parts);
}

// Split at each `and`, and with the implied `exit == 0`.
std::vector<Expectation> conditions_of(const Policy& policy) {
  std::vector<Expectation> parts;
  for (const Expectation& line : policy.expectations) add_conjuncts(line, line.test, parts);
  const auto mentions_exit = [](const Expectation& part) {
    return mentions(part.test, Operation::exit);
  };
  if (std::ranges::none_of(parts, mentions_exit)) {
    const Term test{Operation::equal, {}, {{Operation::exit}, {Operation::literal, 0}}};
    parts.push_back({"exit == 0", test, {}});
  }
  return parts;
}

// An output is known by its files. Each new one is called what the old one with those files was,
// and one that reuses a name for other files gets a name that no policy can write.
Names old_names_of(const Sides& sides, const std::vector<OutputBlock>& outputs) {
  const auto& old_outputs = sides.before.outputs;
  Names names;
  for (const OutputBlock& output : outputs) {
    const auto old = std::ranges::find_if(old_outputs, [&](const OutputBlock& other) {
      return is_subset(output.paths.value, other.paths.value) &&
             is_subset(other.paths.value, output.paths.value);
    });
    names[output.name] = old != old_outputs.end() ? old->name : output.name + "'";
  }
  return names;
}

Term renamed(Term term, const Names& names) {
  if (term.operation == Operation::output) term.value = names.at(*term.value.if_string());
  for (Term& operand : term.operands) operand = renamed(std::move(operand), names);
  return term;
}

Stance stance_of(const std::vector<Expectation>& conditions,
                 const std::vector<std::size_t>& chosen) {
  if (chosen.empty()) return {"not required"};
  std::vector<std::string> texts;
  for (const std::size_t index : chosen) {
    if (texts.empty() || texts.back() != conditions[index].text) {
      texts.push_back(conditions[index].text);
    }
  }
  return {join(texts, "; "), conditions[chosen.front()].origin};
}

}  // namespace

Changes wider_postconditions(const Sides& sides) {
  const auto conditions = conditions_of(sides.after);
  const Names old_names = old_names_of(sides, sides.before.outputs);
  const Names new_names = old_names_of(sides, sides.after.outputs);
  std::vector<Term> premises;
  premises.reserve(conditions.size());
  for (const Expectation& each : conditions) premises.push_back(renamed(each.test, new_names));
  const bool has_schemas = std::ranges::any_of(sides.after.outputs, [](const OutputBlock& output) {
    return output.schema.value.has_value();
  });

  Changes changes;
  for (const Expectation& old : conditions_of(sides.before)) {
    if (!changes.empty() && changes.back().before.value == old.text) continue;
    const auto found = refute(premises, renamed(old.test, old_names));
    if (!found) continue;
    const bool schema_may_refuse = has_schemas && mentions(old.test, Operation::output);
    changes.push_back({.subject = "expect",
                       .before = {old.text, old.origin},
                       .after = stance_of(conditions, found->premises),
                       .example = found->values.empty() ? "" : "be accepted when " + found->values,
                       .certain = found->certain && !schema_may_refuse});
  }
  return changes;
}

}  // namespace policyc
