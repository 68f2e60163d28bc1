// A gateway names the same few programs in every request, and an interpreter takes milliseconds to
// hash. A wrong answer could only get a job refused: the runtime hashes the program for itself.
#pragma once

#include <string>

#include "runtime/base/digest.h"

namespace policyc {

// Remembers a file's digest until the file changes, for a minute at most. Any thread may call it.
Result<Digest> digest_of_program_file(const std::string& path);

}  // namespace policyc
