// `git am` reads a patch as mail first, and applies what is left. These checks refuse a file in
// which that step would rewrite or drop a line of a diff, so that `git am` applies what `git apply`
// would.
#pragma once

#include <string_view>

#include "runtime/base/result.h"

namespace policyc::inspector {

// Both the headers of each mail, and the start of the file, by which git guesses its format.
Result<> check_mail(std::string_view bytes);

// Whether `git am` could take this first line of a diff for a part of the commit message.
bool may_pass_for_message(std::string_view line);

}  // namespace policyc::inspector
