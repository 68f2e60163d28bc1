// The layers in the home. Each is stored as an image is, and is named by its list of contents.
#pragma once

#include <vector>

#include "runtime/images/store.h"
#include "runtime/layers/claims.h"

namespace policyc {

Result<OpenImage> open_layer(const Home& home, const Digest& digest, StampCheck check);
// Looks at every entry. After a failure, the next `open_layer` rehashes it.
Result<> check_layer_unchanged(const OpenImage& layer);

// Copies `folder`, which has passed `measure_layer`, and which nobody can change any more. Fails
// if the tenant's layers would pass `quota`. Nobody can use it until it is claimed.
Result<MadeLayer> store_layer(const Home& home, int folder, MadeLayer measured,
                              const std::string& tenant, Size quota);

Result<std::vector<Digest>> stored_layers(const Home& home);
// Fails while a job uses it.
Result<> remove_layer(const Home& home, const Digest& digest);
// Removes those that no job has made or used since `cutoff`, and counts them.
Result<std::size_t> prune_layers(const Home& home, Timestamp cutoff);

}  // namespace policyc
