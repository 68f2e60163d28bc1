// The files whose bytes go into a bundle: schemas, scan rules and code. None may
// hold a private key.
#pragma once

#include <string>

#include "compiler/check/checker.h"

namespace policyc::compiler {

// As `Checker::read`, and a file that holds a private key is refused.
Result<std::string> read_to_freeze(const Checker& checker, const std::string& name, Size limit,
                                   std::vector<std::string> named_by);

inline constexpr Size frozen_code_limit = mebibytes(8);

// The files that one `code` setting names, sorted by their names in /code. Their size is taken
// from `room`. `whose` names what shares that room, as in "all verifiers".
Result<std::vector<FrozenFile>> freeze_code(const Checker& checker,
                                            const std::vector<std::string>& paths, Size& room,
                                            std::string_view whose);

std::vector<FrozenUse> list_frozen_files(const Checker& checker, const Policy& policy);

}  // namespace policyc::compiler
