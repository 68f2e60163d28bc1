// Compiles the policies that layers are `from`.
//
// A layer is trusted if it was made under exactly the bundle that `policyc build` gives of that
// file. Review goes by the file's meaning instead, so that a comment there is no widening here.
#pragma once

#include <functional>
#include <string>

#include "compiler/check/load.h"

namespace policyc::compiler {

// As a job's policy, with everything but its own layers' makers checked.
using MakerLoader = std::function<Result<LoadedPolicy>(const std::string& path, const FileReader&)>;

// Completes each layer of `policy`, which was read from `path`.
Diagnostics find_layer_makers(Policy& policy, const std::string& path, const FileReader& reader,
                              const MakerLoader& load);

}  // namespace policyc::compiler
