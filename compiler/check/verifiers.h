// Reading the policies and the code that `verify` blocks name.
#pragma once

#include "compiler/check/checker.h"

namespace policyc::compiler {

// File names are relative to the compiled file's folder. A wrong or missing setting is empty.
struct VerifierDraft {
  std::string name;
  Setting<std::string> policy;
  Setting<std::vector<std::string>> code;
  Setting<std::vector<std::string>> command;
  Origin origin;
};

// The result means nothing if an error was reported.
std::vector<VerifierBlock> load_verifiers(Checker& checker, const Policy& job,
                                          const std::vector<VerifierDraft>& drafts);

}  // namespace policyc::compiler
