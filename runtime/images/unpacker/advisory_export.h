// Reads an OSV export: a zip of advisories, or a folder of them.
#pragma once

#include <optional>

#include "runtime/base/result.h"
#include "runtime/format/package_rules.h"

namespace policyc::unpacker {

// Writes the file `index` in the current folder.
Result<> index_advisories(int source, bool is_folder, Ecosystem ecosystem,
                          std::optional<Timestamp> as_of);

}  // namespace policyc::unpacker
