// What `policyc check` finds in a document, in the protocol's form, and the fixes for it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/driver/ceilings.h"
#include "compiler/lsp/text.h"
#include "compiler/lsp/workspace.h"

namespace policyc::compiler::lsp {

struct QuickFix {
  Extent problem;
  Json action;
};

struct Problems {
  Json::Array diagnostics;
  std::vector<QuickFix> fixes;
  std::set<std::string> paths_read;  // or tried
};

// Ceilings that cannot be read are a problem of every policy.
Result<Problems> find_problems(const Workspace& workspace, const Document& document,
                               const Result<std::vector<Ceiling>>& ceilings);

}  // namespace policyc::compiler::lsp
