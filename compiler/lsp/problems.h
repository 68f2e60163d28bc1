// What `policyc check` finds in a document, in the protocol's form, and the fixes for it.
#pragma once

#include <set>
#include <string>
#include <vector>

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

Result<Problems> find_problems(const Workspace& workspace, const Document& document);

}  // namespace policyc::compiler::lsp
