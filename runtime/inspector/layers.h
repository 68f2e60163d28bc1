// Runs the `scan` rules of a layer over its files.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/walk.h"
#include "runtime/format/layer_rules.h"

namespace policyc::inspector {

// `entries` are those of `folder`, which is /out. The runner has bounded their sizes.
std::vector<std::string> scan_layers(const std::vector<LayerOutput>& layers,
                                     const std::vector<FolderEntry>& entries, int folder);

}  // namespace policyc::inspector
