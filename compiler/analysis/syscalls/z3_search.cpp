#include "compiler/analysis/syscalls/z3_search.h"

#include <z3.h>

#include <vector>

#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// The budget in steps gives the same verdict on every machine. The clock is only a backstop.
constexpr unsigned step_budget = 4'000'000;
constexpr unsigned timeout_milliseconds = 30'000;

// This context keeps its terms until it is deleted, so only solvers and models count references.
Z3_context make_context() {
  Z3_config configuration = Z3_mk_config();
  Z3_context context = Z3_mk_context(configuration);
  Z3_del_config(configuration);
  Z3_set_error_handler(context, [](Z3_context failed, Z3_error_code code) {
    broken_invariant(Z3_get_error_msg(failed, code));
  });
  return context;
}

}  // namespace

struct Z3Search::Session {
  Z3_context context = make_context();

  [[nodiscard]] Z3_ast argument(std::size_t position) const {
    return Z3_mk_const(context, Z3_mk_int_symbol(context, static_cast<int>(position)),
                       Z3_mk_bv_sort(context, 64));
  }

  [[nodiscard]] Z3_ast number(std::uint64_t value, unsigned bits) const {
    return Z3_mk_unsigned_int64(context, value & low_bits(bits), Z3_mk_bv_sort(context, bits));
  }

  [[nodiscard]] Z3_ast translate(const ArgumentTest& test) const {
    Z3_ast low = Z3_mk_extract(context, test.bits - 1U, 0, argument(test.position));
    Z3_ast seen = Z3_mk_bvand(context, low, number(test.mask, test.bits));
    Z3_ast value = number(test.value, test.bits);
    const auto less = test.is_signed ? Z3_mk_bvslt : Z3_mk_bvult;
    switch (test.comparison) {
      case Comparison::equal:
        return Z3_mk_eq(context, seen, value);
      case Comparison::not_equal:
        return Z3_mk_not(context, Z3_mk_eq(context, seen, value));
      case Comparison::less:
        return less(context, seen, value);
      case Comparison::less_or_equal:
        return Z3_mk_not(context, less(context, value, seen));
      case Comparison::greater:
        return less(context, value, seen);
      case Comparison::greater_or_equal:
        return Z3_mk_not(context, less(context, seen, value));
    }
    broken_invariant("an unknown comparison");
  }

  [[nodiscard]] Z3_ast translate(const Condition& formula) const {
    if (formula.kind == Condition::Kind::test) return translate(formula.test);
    if (formula.kind == Condition::Kind::negation) {
      return Z3_mk_not(context, translate(formula.operands.front()));
    }
    const bool needs_all = formula.kind == Condition::Kind::all_of;
    std::vector<Z3_ast> operands{needs_all ? Z3_mk_true(context) : Z3_mk_false(context)};
    for (const Condition& operand : formula.operands) operands.push_back(translate(operand));
    return (needs_all ? Z3_mk_and : Z3_mk_or)(context, static_cast<unsigned>(operands.size()),
                                              operands.data());
  }

  void set_budget(Z3_solver solver) const {
    Z3_params settings = Z3_mk_params(context);
    Z3_params_inc_ref(context, settings);
    Z3_params_set_uint(context, settings, Z3_mk_string_symbol(context, "rlimit"), step_budget);
    Z3_params_set_uint(context, settings, Z3_mk_string_symbol(context, "timeout"),
                       timeout_milliseconds);
    Z3_solver_set_params(context, solver, settings);
    Z3_params_dec_ref(context, settings);
  }

  [[nodiscard]] SyscallArguments read_model(Z3_solver solver) const {
    Z3_model model = Z3_solver_get_model(context, solver);
    Z3_model_inc_ref(context, model);
    SyscallArguments arguments{};
    for (std::size_t position = 0; position < arguments.size(); ++position) {
      Z3_ast value = nullptr;
      if (!Z3_model_eval(context, model, argument(position), true, &value) ||
          !Z3_get_numeral_uint64(context, value, &arguments[position])) {
        broken_invariant("the solver's example lacks an argument");
      }
    }
    Z3_model_dec_ref(context, model);
    return arguments;
  }
};

Z3Search::Z3Search() : session_(std::make_unique<Session>()) {}
Z3Search::~Z3Search() { Z3_del_context(session_->context); }

Result<Witness> Z3Search::find_arguments(const Condition& formula) {
  Z3_context context = session_->context;
  Z3_solver solver = Z3_mk_solver_for_logic(context, Z3_mk_string_symbol(context, "QF_BV"));
  Z3_solver_inc_ref(context, solver);
  session_->set_budget(solver);
  Z3_solver_assert(context, solver, session_->translate(formula));
  const Z3_lbool verdict = Z3_solver_check(context, solver);
  const Witness found = verdict == Z3_L_TRUE ? Witness(session_->read_model(solver)) : Witness();
  Z3_solver_dec_ref(context, solver);
  if (verdict == Z3_L_UNDEF) return fail("the solver ran out of its budget");
  return found;
}

}  // namespace policyc::compiler
