// Z3's terms over the words of one call. Only the prover's own files include this.
#pragma once

#include <z3.h>

#include <vector>

#include "compiler/prove/demands.h"
#include "compiler/prove/paths.h"

namespace policyc::compiler::proof {

// The context keeps every term until it is deleted, and gives equal terms one address.
struct Terms {
  Z3_context context;

  [[nodiscard]] Z3_ast number(std::uint64_t value, unsigned bits = 32) const {
    return Z3_mk_unsigned_int64(context, value, Z3_mk_bv_sort(context, bits));
  }
  [[nodiscard]] Z3_ast variable(std::size_t word) const {
    return Z3_mk_const(context, Z3_mk_int_symbol(context, static_cast<int>(word)),
                       Z3_mk_bv_sort(context, 32));
  }
  // Leaving fixed words out makes the same question of two architectures the same term.
  [[nodiscard]] Z3_ast word(const Box& box, std::size_t word) const {
    return box[word].is_single() ? number(box[word].first) : variable(word);
  }
  [[nodiscard]] Z3_ast all_of(const std::vector<Z3_ast>& parts) const {
    if (parts.empty()) return Z3_mk_true(context);
    return Z3_mk_and(context, static_cast<unsigned>(parts.size()), parts.data());
  }
  [[nodiscard]] Z3_ast any_of(const std::vector<Z3_ast>& parts) const {
    if (parts.empty()) return Z3_mk_false(context);
    return Z3_mk_or(context, static_cast<unsigned>(parts.size()), parts.data());
  }
  [[nodiscard]] Z3_ast choose(Z3_ast condition, Z3_ast if_true, Z3_ast if_false) const {
    return if_true == if_false ? if_true : Z3_mk_ite(context, condition, if_true, if_false);
  }
};

// What the program returns, for the calls on `path`.
Z3_ast result_term(Terms terms, const Program& program, const Path& path);

// "The call is in `box`, and `result` is not what is demanded."
Z3_ast violation_term(Terms terms, const Box& box, const Demands& demands, Z3_ast result);

}  // namespace policyc::compiler::proof
