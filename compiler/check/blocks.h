// The statements of a policy's or a profile's body, and of the blocks inside it.
#pragma once

#include "compiler/check/draft.h"

namespace policyc::compiler {

// Pays for a statement and records its reason. False if checking has stopped.
bool begin_statement(const Site& site, const Statement& statement);
// Anything but `use`.
void add_to_body(const Site& site, const Statement& statement);
// Merges a block's statements into the others of its kind and name.
void add_block(const Site& site, const Statement& statement, Block block, const std::string& name);

}  // namespace policyc::compiler
