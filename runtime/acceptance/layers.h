// The layers that a job left in /out: judging their form, and storing them.
#pragma once

#include <vector>

#include "runtime/format/bundle.h"
#include "runtime/format/receipt.h"
#include "runtime/home/home.h"
#include "runtime/layers/store.h"
#include "runtime/supervisor/step.h"

namespace policyc::acceptance {

// An error is a finding.
Result<std::vector<LeftLayer>> find_layers(const Bundle& bundle, int out,
                                           const supervisor::Interruption& interruption);

// Where they go.
struct LayerDestination {
  const Home& home;
  Size quota;
  const std::map<std::string, UsedLayer>& used;  // by the job
};

struct StoredLayers {
  NewLayers made{};
  // A layer may hold a copy of anything in those that its maker used.
  std::vector<PackageRecord> inherited_packages{};
};

Result<StoredLayers> keep_layers(const std::vector<LeftLayer>& layers, const std::string& tenant,
                                 const LayerDestination& destination);

}  // namespace policyc::acceptance
