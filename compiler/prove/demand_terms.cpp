#include "compiler/prove/terms.h"

namespace policyc::compiler::proof {
namespace {

Z3_ast test_term(Terms terms, const Box& box, const ArgumentTest& test) {
  Z3_context context = terms.context;
  const std::size_t low = argument_index(test.position);
  Z3_ast argument = terms.word(box, low);
  if (test.bits > 32) argument = Z3_mk_concat(context, terms.word(box, low + 1), argument);
  if (test.bits < 32) argument = Z3_mk_extract(context, test.bits - 1U, 0, argument);
  Z3_ast seen = Z3_mk_bvand(context, argument, terms.number(test.mask, test.bits));
  Z3_ast value = terms.number(test.value, test.bits);
  switch (test.comparison) {
    case Comparison::equal:
      return Z3_mk_eq(context, seen, value);
    case Comparison::not_equal:
      return Z3_mk_not(context, Z3_mk_eq(context, seen, value));
    case Comparison::less:
      return (test.is_signed ? Z3_mk_bvslt : Z3_mk_bvult)(context, seen, value);
    case Comparison::less_or_equal:
      return (test.is_signed ? Z3_mk_bvsle : Z3_mk_bvule)(context, seen, value);
    case Comparison::greater:
      return (test.is_signed ? Z3_mk_bvsgt : Z3_mk_bvugt)(context, seen, value);
    case Comparison::greater_or_equal:
      return (test.is_signed ? Z3_mk_bvsge : Z3_mk_bvuge)(context, seen, value);
  }
  broken_invariant("an unknown comparison");
}

Z3_ast condition_term(Terms terms, const Box& box, const Condition& condition) {
  if (condition.kind == Condition::Kind::test) return test_term(terms, box, condition.test);
  std::vector<Z3_ast> parts;
  parts.reserve(condition.operands.size());
  for (const Condition& operand : condition.operands) {
    parts.push_back(condition_term(terms, box, operand));
  }
  if (condition.kind == Condition::Kind::negation) return Z3_mk_not(terms.context, parts.front());
  return condition.kind == Condition::Kind::all_of ? terms.all_of(parts) : terms.any_of(parts);
}

Z3_ast membership_term(Terms terms, Z3_ast value, const WordSet& set) {
  std::vector<Z3_ast> parts;
  for (const auto [first, last] : set) {
    parts.push_back(terms.all_of({Z3_mk_bvuge(terms.context, value, terms.number(first)),
                                  Z3_mk_bvule(terms.context, value, terms.number(last))}));
  }
  return terms.any_of(parts);
}

}  // namespace

Z3_ast violation_term(Terms terms, const Box& box, const Demands& demands, Z3_ast result) {
  Z3_ast is_met = Z3_mk_false(terms.context);
  for (auto demand = demands.rbegin(); demand != demands.rend();) {
    // Neighbours that demand the same become one flat choice, which Z3 takes far better.
    const WordSet& results = demand->results;
    std::vector<Z3_ast> conditions;
    for (; demand != demands.rend() && demand->results == results; ++demand) {
      conditions.push_back(condition_term(terms, box, demand->condition));
    }
    is_met =
        terms.choose(terms.any_of(conditions), membership_term(terms, result, results), is_met);
  }
  std::vector<Z3_ast> parts{Z3_mk_not(terms.context, is_met)};
  for (std::size_t word = 0; word < word_count; ++word) {
    if (box[word].is_single() || box[word] == Interval{}) continue;
    parts.push_back(membership_term(terms, terms.variable(word), {box[word]}));
  }
  return terms.all_of(parts);
}

}  // namespace policyc::compiler::proof
