// The rules of `filesystem`.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

// Pays for one of the rules that a statement with a list makes.
bool pay_for_rule(const Site& site, const Statement& statement);

// read, execute, hide or device.
void add_path_rule(const Site& site, const Statement& statement, PathRuleKind kind);
template <PathRuleKind Kind>
void add_path_rule(const Site& site, const Statement& statement) {
  add_path_rule(site, statement, Kind);
}
void add_link(const Site& site, const Statement& statement);
void add_scratch(const Site& site, const Statement& statement);

}  // namespace policyc::compiler
