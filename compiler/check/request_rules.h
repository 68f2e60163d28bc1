// Statements about requests: `allow` and `deny` in a network block, and `assert never request`.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

void add_request_rule(const Site& site, const Statement& statement, Effect effect);

template <Effect Kind>
void add_request_rule(const Site& site, const Statement& statement) {
  add_request_rule(site, statement, Kind);
}

void assert_request(const Site& site, const Statement& statement);

}  // namespace policyc::compiler
