// Searches the files of layers for secrets and for matches of their `scan` rules.
#pragma once

#include <vector>

#include "runtime/base/walk.h"
#include "runtime/inspector/link/inspection.h"

namespace policyc::inspector {

// `entries` are those of `folder`, which is /out. The runner has bounded their sizes.
void search_layers(const InspectionTask& task, const std::vector<FolderEntry>& entries, int folder,
                   InspectionReport& report);

}  // namespace policyc::inspector
