// The files whose bytes go into a bundle: schemas, scan rules and the code of verifiers. None may
// hold a private key.
#pragma once

#include <string>

#include "compiler/check/checker.h"

namespace policyc::compiler {

// As `Checker::read`, and a file that holds a private key is refused.
Result<std::string> read_to_freeze(const Checker& checker, const std::string& name, Size limit,
                                   std::vector<std::string> named_by);

std::vector<FrozenUse> list_frozen_files(const Checker& checker, const Policy& policy);

}  // namespace policyc::compiler
