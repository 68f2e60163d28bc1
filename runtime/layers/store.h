// The layers in the home. Each is stored as an image is, and is named by its contents and times.
#pragma once

#include <memory>
#include <vector>

#include "runtime/images/store.h"
#include "runtime/layers/claims.h"

namespace policyc {

Result<OpenImage> open_layer(const Home& home, const Digest& digest, StampCheck check);
// Looks at every entry. After a failure, the next `open_layer` rehashes it.
Result<> check_layer_unchanged(const OpenImage& layer);

struct LeftLayer {
  MadeLayer measured;
  Fd folder;  // it has passed `measure_layer`, and nobody can change it any more
};

struct NewLayers {
  std::vector<MadeLayer> layers{};
  // Keep them until the layers are claimed. One that is neither locked nor claimed is cleared away.
  std::vector<std::shared_ptr<Fd>> locks{};
};

// Stores all, or none if the tenant's layers would pass `quota`. Nobody can use one until it is
// claimed.
Result<NewLayers> store_layers(const Home& home, const std::vector<LeftLayer>& layers,
                               const std::string& tenant, Size quota);

Result<std::vector<Digest>> stored_layers(const Home& home);
// Fails while a job uses it.
Result<> remove_layer(const Home& home, const Digest& digest);
// Removes those that no job has made or used since `cutoff`, and counts them.
Result<std::size_t> prune_layers(const Home& home, Timestamp cutoff);

}  // namespace policyc
