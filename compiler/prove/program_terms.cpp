// Runs a program on unknown words. Jumps only go forward, so one pass in order sees every way into
// an instruction before the instruction itself. Where ways meet, their registers are merged, which
// keeps the term as small as the program however many paths it has:
//
//   0  load arg0                  accumulator = arg0
//   1  if & 8 then 2 else 3
//   2  and 7                      reached if arg0 & 8
//   3  return accumulator         (arg0 & 8) ? arg0 & 7 : arg0
#include <map>

#include "compiler/prove/terms.h"

namespace policyc::compiler::proof {
namespace {

// The accumulator, the index register, and then the scratch slots.
using Registers = std::array<Z3_ast, 2 + slot_count>;

struct Arrival {
  Z3_ast reached;
  Registers registers;
};

std::size_t register_of(Place place, const Step& step) {
  if (place == Place::slot) return 2 + step.constant;
  return place == Place::index ? 1 : 0;
}

class SymbolicRun {
 public:
  SymbolicRun(Terms terms, const Box& box) : terms_(terms), box_(box), result_(terms.number(0)) {}

  Z3_ast run(const Program& program, const Path& path) {
    Arrival start{Z3_mk_true(terms_.context), {}};
    start.registers.fill(terms_.number(0));
    if (path.loaded_word) start.registers[0] = terms_.word(box_, *path.loaded_word);
    arrive(path.position, start);
    while (!waiting_.empty()) {
      const auto next = waiting_.extract(waiting_.begin());
      perform(program[next.key()], next.mapped());
    }
    return result_;
  }

 private:
  void arrive(std::size_t position, const Arrival& arrival) {
    const auto [entry, is_first] = waiting_.emplace(position, arrival);
    if (is_first) return;
    Arrival& merged = entry->second;
    for (std::size_t which = 0; which < merged.registers.size(); ++which) {
      merged.registers[which] =
          terms_.choose(arrival.reached, arrival.registers[which], merged.registers[which]);
    }
    merged.reached = terms_.any_of({merged.reached, arrival.reached});
  }

  void arrive_if(Z3_ast condition, std::size_t position, Arrival arrival) {
    if (Z3_get_bool_value(terms_.context, condition) == Z3_L_FALSE) return;
    arrival.reached = terms_.all_of({arrival.reached, condition});
    arrive(position, arrival);
  }

  void perform(const Step& step, Arrival state) {
    Z3_context context = terms_.context;
    Z3_ast source = read(step, state.registers);
    if (step.verb == Verb::finish) {
      result_ = terms_.choose(state.reached, source, result_);
      return;
    }
    Z3_ast value = calculate(step.verb, state.registers[0], source);
    // Folding what is known spares the branches that this call never takes.
    const bool is_known =
        Z3_is_numeral_ast(context, state.registers[0]) && Z3_is_numeral_ast(context, source);
    const auto folded = [&](Z3_ast term) { return is_known ? Z3_simplify(context, term) : term; };
    if (step.is_branch()) {
      arrive_if(folded(value), step.if_true, state);
      arrive_if(folded(Z3_mk_not(context, value)), step.if_false, state);
      return;
    }
    state.registers[register_of(step.target, step)] = folded(value);
    if (step.verb == Verb::divide) {
      // Dividing by zero ends the program with 0, which is the result where no `finish` is reached.
      arrive_if(Z3_mk_not(context, Z3_mk_eq(context, source, terms_.number(0))), step.if_true,
                state);
    } else {
      arrive(step.if_true, state);
    }
  }

  [[nodiscard]] Z3_ast read(const Step& step, const Registers& registers) const {
    if (step.source == Place::constant) return terms_.number(step.constant);
    if (step.source == Place::call_word) return terms_.word(box_, step.constant);
    return registers[register_of(step.source, step)];
  }

  // A branch's condition, or the new value of the step's target.
  [[nodiscard]] Z3_ast calculate(Verb verb, Z3_ast left, Z3_ast right) const {
    Z3_context context = terms_.context;
    switch (verb) {
      case Verb::copy:
        return right;
      case Verb::add:
        return Z3_mk_bvadd(context, left, right);
      case Verb::subtract:
        return Z3_mk_bvsub(context, left, right);
      case Verb::multiply:
        return Z3_mk_bvmul(context, left, right);
      case Verb::divide:
        return Z3_mk_bvudiv(context, left, right);
      case Verb::bit_and:
        return Z3_mk_bvand(context, left, right);
      case Verb::bit_or:
        return Z3_mk_bvor(context, left, right);
      case Verb::bit_xor:
        return Z3_mk_bvxor(context, left, right);
      case Verb::shift_left:
        return Z3_mk_bvshl(context, left, Z3_mk_bvand(context, right, terms_.number(31)));
      case Verb::shift_right:
        return Z3_mk_bvlshr(context, left, Z3_mk_bvand(context, right, terms_.number(31)));
      case Verb::negate:
        return Z3_mk_bvneg(context, left);
      case Verb::if_equal:
        return Z3_mk_eq(context, left, right);
      case Verb::if_greater:
        return Z3_mk_bvugt(context, left, right);
      case Verb::if_at_least:
        return Z3_mk_bvuge(context, left, right);
      case Verb::if_any_bit:
        return Z3_mk_not(context,
                         Z3_mk_eq(context, Z3_mk_bvand(context, left, right), terms_.number(0)));
      case Verb::jump:
      case Verb::finish:
        return left;
    }
    broken_invariant("an unknown instruction");
  }

  Terms terms_;
  Box box_;
  Z3_ast result_;
  std::map<std::size_t, Arrival> waiting_;
};

}  // namespace

Z3_ast result_term(Terms terms, const Program& program, const Path& path) {
  return SymbolicRun(terms, path.box).run(program, path);
}

}  // namespace policyc::compiler::proof
