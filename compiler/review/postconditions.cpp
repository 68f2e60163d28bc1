// Each old postcondition must follow from the new ones together. Of a ceiling's, those are the
// lines that it writes, and not the implied `exit == 0`.
#include <algorithm>
#include <set>

#include "compiler/review/domains.h"
#include "compiler/review/implication.h"
#include "compiler/review/output_index.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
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

// Do they match the same files in every job that the new policy accepts?
bool has_same_files(const OutputBlock& old, const OutputBlock& output, const Policy& after,
                    const OutputIndex& outputs) {
  if (!is_subset(output.paths.value, old.paths.value)) return false;
  if (after.undeclared_outputs.value == UndeclaredOutputs::discard) {
    return is_subset(old.paths.value, output.paths.value);
  }
  return !Heirs(outputs, old).escape_from([&](const OutputBlock& each) {
    return &each == &output;
  });
}

struct Renaming {
  Names before;
  Names after;
};

// An output is known by its files, so those with the same files get one name, an old one's. A new
// one with other files gets a name that no policy can write.
Renaming common_names(const Sides& sides) {
  const OutputIndex old_outputs(sides.before);
  const OutputIndex outputs(sides.after);
  Renaming names;
  for (const OutputBlock& output : sides.after.outputs) {
    for (const OutputBlock* old : old_outputs.matching(output.paths.value.front())) {
      if (!has_same_files(*old, output, sides.after, outputs)) continue;
      const std::string& name = names.after.try_emplace(output.name, old->name).first->second;
      names.before.try_emplace(old->name, name);
    }
    names.after.try_emplace(output.name, output.name + "'");
  }
  for (const OutputBlock& old : sides.before.outputs) names.before.try_emplace(old.name, old.name);
  return names;
}

Term renamed(Term term, const Names& names) {
  if (term.operation == Operation::output) term.value = names.at(*term.value.if_string());
  for (Term& operand : term.operands) operand = renamed(std::move(operand), names);
  return term;
}

// What a condition reads: an output by its name, or a fact such as `exit`.
using Source = std::pair<Operation, std::string>;

void add_sources(const Term& term, std::vector<Source>& sources) {
  if (term.operation == Operation::output) {
    sources.emplace_back(term.operation, *term.value.if_string());
  } else if (term.operation != Operation::literal && term.operands.empty()) {
    sources.emplace_back(term.operation, "");
  }
  for (const Term& operand : term.operands) add_sources(operand, sources);
}

// The new conditions. A goal is held only against those that share a source with it, directly or
// through each other, so a line for each of many outputs costs no more than the lines.
class Premises {
 public:
  void add(Term term) {
    std::vector<Source> sources;
    add_sources(term, sources);
    for (const Source& source : sources) readers_[source].push_back(terms_.size());
    terms_.push_back(std::move(term));
  }

  [[nodiscard]] std::optional<Counterexample> refute_with_related(const Term& goal) const {
    const std::vector<std::size_t> positions = related_to(goal);
    std::vector<Term> related;
    related.reserve(positions.size());
    for (const std::size_t position : positions) related.push_back(terms_[position]);
    auto found = refute(related, goal);
    if (!found) return std::nullopt;
    for (std::size_t& premise : found->premises) premise = positions[premise];
    return found;
  }

  [[nodiscard]] bool contains(const Term& term) const {
    return std::ranges::find(terms_, term) != terms_.end();
  }

 private:
  [[nodiscard]] std::vector<std::size_t> related_to(const Term& goal) const {
    std::vector<Source> pending;
    add_sources(goal, pending);
    std::set<Source> seen;
    std::set<std::size_t> positions;
    while (!pending.empty()) {
      const auto [source, is_new] = seen.insert(std::move(pending.back()));
      pending.pop_back();
      const auto readers = readers_.find(*source);
      if (!is_new || readers == readers_.end()) continue;
      for (const std::size_t position : readers->second) {
        if (positions.insert(position).second) add_sources(terms_[position], pending);
      }
    }
    return {positions.begin(), positions.end()};
  }

  std::vector<Term> terms_;
  std::map<Source, std::vector<std::size_t>> readers_;
};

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
  const Renaming names = common_names(sides);
  Premises premises;
  for (const Expectation& each : conditions) premises.add(renamed(each.test, names.after));
  const bool has_schemas = std::ranges::any_of(sides.after.outputs, [](const OutputBlock& output) {
    return output.schema.value.has_value();
  });

  Changes changes;
  for (const Expectation& old : conditions_of(sides.before)) {
    if (!changes.empty() && changes.back().before.value == old.text) continue;
    const Term goal = renamed(old.test, names.before);
    if (!sides.binds(old.origin) || premises.contains(goal)) continue;
    const auto found = premises.refute_with_related(goal);
    if (!found) continue;
    const bool schema_may_refuse = has_schemas && mentions(old.test, Operation::output);
    changes.push_back({.subject = "expect",
                       .before = {old.text, old.origin},
                       .after = stance_of(conditions, found->premises),
                       .example = found->values.empty() ? "" : "be accepted when " + found->values,
                       .certain = found->certain && !schema_may_refuse,
                       .remedy = sides.is_ceiling ? "add this line to the policy's `expect`" : ""});
  }
  return changes;
}

}  // namespace policyc::compiler
