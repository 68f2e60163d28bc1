// The part of a filter that judges one call's arguments.
#pragma once

#include <vector>

#include "compiler/backend/seccomp/graph.h"
#include "compiler/model/syscall_rules.h"

namespace policyc::compiler {

struct Clause {
  const Condition* condition;
  NodeId target;
};

// Leads to the target of the first clause that holds, or else to `otherwise`.
NodeId build_argument_block(Graph& graph, const std::vector<Clause>& clauses, NodeId otherwise);

}  // namespace policyc::compiler
