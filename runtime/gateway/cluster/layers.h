// Layers, on their way from the member that made them to those that use them. The database says
// which a tenant may use, and a member's own store is a cache of those.
#pragma once

#include "runtime/format/receipt.h"
#include "runtime/gateway/database/database.h"
#include "runtime/gateway/store/state_folder.h"
#include "runtime/home/home.h"

namespace policyc::gateway::cluster {

// Those that the job made, and that this home has neither withdrawn nor pruned since.
Result<> put_layers(Database& database, const Home& home, const JobFolder& folder,
                    const Receipt& receipt);

// Makes sure that the home has what `given` names, which is a digest or the start of a job's id. If
// the tenant has no such layer, the error has the kind `invalid_proposal`.
Result<> fetch_layers(Database& database, const Home& home, const StateFolder& state,
                      const std::string& tenant, const std::string& given);

Result<Size> size_of_layers(Database& database, const std::string& tenant);

// One job's claims on one layer.
Result<> forget_layer(Database& database, const std::string& job_id, const Digest& layer);

}  // namespace policyc::gateway::cluster
