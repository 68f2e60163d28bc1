// Expressions to values.
#pragma once

#include "compiler/check/checker.h"

namespace policyc::compiler {

// An error is reported, and gives an unknown value.
Value evaluate(Checker& checker, const Scope& scope, const Expression& expression);
Value evaluate_constant(Checker& checker, Module& module, Constant& constant);
// The module that `alias` names, or null after an error.
// `value` is the whole `alias.name`, where a string could have been meant.
Module* find_import(Checker& checker, const Module& module, const Expression& alias,
                    std::optional<Span> value = std::nullopt);
// Where a parameter or constant of this name is declared.
std::optional<Span> find_declaration(const Scope& scope, std::string_view name);
std::vector<std::string_view> declared_names(const Scope& scope);

}  // namespace policyc::compiler
