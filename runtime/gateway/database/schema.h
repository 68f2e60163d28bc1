// The schema `policygate`, which is a stored format. A released schema-N.sql never changes: a new
// version is a new file, and must leave working all that the members of the release before it call.
#pragma once

#include "runtime/gateway/database/connection.h"

namespace policyc::gateway::cluster {

// Makes the schema, or brings it up to date, in one transaction. Any number of members may try at
// once. Fails if it is newer than this program. After a failure the connection is of no more use.
Result<> migrate(Connection& connection);

// Fails unless it is at this program's version.
Result<> check_schema(Connection& connection);

}  // namespace policyc::gateway::cluster
