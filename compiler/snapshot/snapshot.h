// A policy's whole meaning as stable text: its statements in order, one on each line, with marks in
// brackets before them.
//
//   [verifier recount] [until 2027-03-31] [x86_64] syscalls { allow arch_prctl }
#pragma once

#include <optional>
#include <string>

#include "compiler/model/policy.h"

namespace policyc::compiler {

inline constexpr Size snapshot_size_limit = mebibytes(16);

std::string snapshot_of(const Policy& policy);
// Equal only for policies that mean the same, as jobs and as ceilings.
Digest meaning_digest(const Policy& policy);

// Of any format, and however it was saved.
bool is_snapshot(const std::string& saved);
// Nothing if `saved` is a snapshot of `policy`, and otherwise lines for a terminal. `name` is what
// they call the file. Fails, and quotes nothing, if it is no snapshot.
Result<std::optional<std::string>> describe_mismatch(const std::string& name,
                                                     const std::string& saved,
                                                     const Policy& policy);

}  // namespace policyc::compiler
